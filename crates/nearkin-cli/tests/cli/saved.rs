//! Files that earlier releases saved must open and give the same answers. `tests/saved/make.sh` adds a version's files.

use std::path::Path;

use crate::Folder;

fn assert_same(found: &str, expected: &str, name: &Path) {
    let [found, expected] = [found, expected].map(|text| text.split([',', '\n']).collect::<Vec<_>>());
    assert_eq!(found.len(), expected.len(), "{name:?}");
    for (found, expected) in found.into_iter().zip(expected) {
        // Systems differ in the last digit of an exponential.
        let is_close = matches!((found.parse::<f64>(), expected.parse::<f64>()), (Ok(a), Ok(b)) if (a - b).abs() <= 1e-9 * b.abs());
        assert!(found == expected || is_close, "{name:?}: {found} is not {expected}");
    }
}

#[test]
fn every_format_version_opens_and_gives_the_same_answers() {
    for version in 1..=nearkin::store::VERSION {
        let saved = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/saved/version-{version}"));
        let text = |name: &Path| std::fs::read_to_string(saved.join(name)).unwrap();
        let folder = Folder::with(&[("rows.csv", &text(Path::new("rows.csv")))]);
        let commands = text(Path::new("commands.txt"));
        assert!(commands.contains("predict ") && commands.contains("search "));
        for command in commands.lines() {
            let name = command.split(' ').nth(1).unwrap();
            folder.write(name, std::fs::read(saved.join(name)).unwrap());
            let answers = saved.join(name).with_extension("csv");
            if (version, name) != (1, "partitions.nk") {
                assert_same(&folder.ok(command), &text(&answers), &answers);
                continue;
            }
            // Its lists are built again, and so few rows then need none. No neighbour may be farther than it was.
            let (found, before) = (folder.ok(command), text(&answers));
            assert_eq!(found, folder.ok(&format!("{command} --recall 1")));
            let distance = |line: &str| line.rsplit(',').next().unwrap().parse::<f64>().unwrap();
            assert_eq!(found.lines().count(), before.lines().count());
            assert!(found.lines().zip(before.lines()).skip(1).all(|(now, then)| distance(now) <= distance(then)));
        }
    }
}
