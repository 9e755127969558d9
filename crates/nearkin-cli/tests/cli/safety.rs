use crate::{Folder, PENGUINS, text};

fn penguins() -> Folder {
    Folder::fitted(PENGUINS, "--target species --plain -k 3")
}

fn many_penguins(copies: usize) -> String {
    let (header, rows) = PENGUINS.split_once('\n').unwrap();
    format!("{header}\n{}", rows.repeat(copies))
}

#[test]
fn an_output_may_not_replace_an_input() {
    let folder = penguins();
    for arguments in ["fit t.csv --target species -o ./t.csv", "predict t.nk t.csv -o t.csv", "index t.csv -o t.csv"] {
        assert!(folder.refusal(arguments, "").contains("would replace an input"));
    }
    assert!(folder.refusal("predict t.nk t.csv -o t.nk", "").contains("would replace an input"));
    assert!(folder.refusal("fit t.csv --target species -o test.csv", "").contains("end it in .nk"));
    assert!(folder.refusal("add t.nk t.csv -o test.csv", "").contains("end it in .nk"));
    assert!(folder.refusal("report t.csv --target species -o test.csv", "").contains("end it in .html"));
    assert_eq!(text(&folder.read("t.csv")), PENGUINS);
}

#[test]
fn an_option_that_would_do_nothing_is_refused() {
    let folder = penguins();
    std::fs::create_dir(folder.path("birds")).unwrap();
    for (arguments, cause) in [
        ("fit t.csv --target species --model out.nk", "-o names an output"),
        ("fit t.csv --target species --drawings yes", "is for pictures"),
        ("fit birds --drop year", "are for tables"),
        ("index birds -o birds.nk --p 3", "cosine"),
        ("predict t.nk t.csv --json -o out.csv", "end the name in .jsonl"),
    ] {
        assert!(folder.refusal(arguments, "").contains(cause), "{arguments}");
    }
}

#[test]
fn a_late_error_leaves_no_output() {
    let folder = penguins();
    folder.write("long.csv", many_penguins(1200) + "Adelie,Dream,long,1,1,1,male,2007\n");
    assert!(folder.refusal("predict t.nk long.csv -o out.csv", "").contains("line 412802"));
    assert_eq!(folder.path("").read_dir().unwrap().count(), 3);
}

#[test]
fn a_damaged_model_is_refused() {
    let folder = penguins();
    let mut model = folder.read("t.nk");
    folder.write("short.nk", &model[..model.len() - 1]);
    *model.last_mut().unwrap() ^= 1;
    folder.write("altered.nk", &model);
    model[8] = 200;
    folder.write("newer.nk", &model);
    for name in ["short.nk", "altered.nk", "newer.nk", "t.csv"] {
        assert!(folder.refusal(&format!("predict {name} t.csv"), "").starts_with(&format!("error: {name}: ")));
    }
    assert!(folder.refusal("info newer.nk", "").contains("version 200"));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let folder = penguins();
    folder.write("long.csv", many_penguins(100));
    let mut child = folder.command("predict t.nk long.csv --proba").spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &*text(&output.stderr)), (Some(0), ""));
}

#[test]
fn hostile_text_stays_text() {
    let folder = Folder::with(&[("t.csv", "x\u{1b}[2J,y\n1,=cmd()\n2,b\u{1b}]0;x\u{7}\u{9b}z\n")]);
    for arguments in
        ["fit t.csv --target y -k 1", "info t.nk", "info t.nk --json", "eval t.nk t.csv", "fit t.csv --target z"]
    {
        let output = folder.run(arguments, "");
        let shown = text(&[output.stdout, output.stderr].concat());
        assert!(shown.contains("1b") && !shown.contains(|c: char| c.is_control() && c != '\n'), "{shown:?}");
    }
    assert!(folder.ok("predict t.nk t.csv").contains("\n'=cmd()\n"));
    assert!(folder.ok("predict t.nk t.csv --verbatim").contains("\n=cmd()\n"));
}

#[cfg(target_os = "linux")]
mod under_limits {
    use super::*;

    /// Runs the command after a line of shell that sets a limit.
    fn limited(folder: &Folder, limit: &str, arguments: &str) -> std::process::Output {
        let script = format!("{limit}; exec '{}' {arguments}", env!("CARGO_BIN_EXE_nearkin"));
        std::process::Command::new("sh").args(["-c", &script]).current_dir(folder.path("")).output().unwrap()
    }

    #[test]
    fn a_full_disk_or_a_kill_leaves_the_old_file() {
        let folder = penguins();
        let old = folder.read("t.nk");
        // Writing past the limit kills the process, or fails as on a full disk if the signal is ignored.
        for (limit, status) in [("trap '' XFSZ; ulimit -f 4", Some(1)), ("ulimit -c 0; ulimit -f 4", None)] {
            assert_eq!(limited(&folder, limit, "fit t.csv --target sex --plain").status.code(), status);
            assert_eq!((folder.read("t.nk") == old, folder.path("").read_dir().unwrap().count()), (true, 2));
        }
    }

    #[test]
    fn writing_to_standard_output_by_name_appends_where_the_shell_does() {
        let folder = penguins();
        folder.write("log.csv", "earlier\n");
        limited(&folder, ":", "predict t.nk t.csv -o /dev/stdout >>log.csv");
        assert!(folder.read("log.csv").starts_with(b"earlier\nprediction\n"));
    }

    #[test]
    fn refusals_fit_in_a_gigabyte() {
        let folder = penguins();
        folder.write("wide.csv", ",a".repeat(5_000_000));
        folder.write("cell.csv", format!("a,y\n1,2\n\"{}", "x".repeat(100 << 20)));
        folder.write("huge.npy", crate::npy("<f8", "(100000000000, 100)", &[0; 800]));
        for (name, cause) in [("wide.csv", "limit"), ("cell.csv", "limit"), ("huge.npy", "shorter than its header")] {
            let output = limited(&folder, "ulimit -v 1000000", &format!("fit {name} --target y"));
            assert!(output.status.code() == Some(1) && text(&output.stderr).contains(cause), "{output:?}");
        }
    }

    #[test]
    fn running_out_of_memory_is_an_error() {
        let folder = Folder::with(&[]);
        folder.write("big.npy", crate::npy("|u1", "(2000000, 1000)", &[]));
        std::fs::File::options().write(true).open(folder.path("big.npy")).unwrap().set_len(2_000_001_000).unwrap();
        let output = limited(&folder, "ulimit -v 1000000", "index big.npy -o big.nk");
        assert!(output.status.code() == Some(1) && text(&output.stderr).starts_with("error: out of memory"));
    }
}
