use std::fs;

use nearkin::index::Ids;
use nearkin::{Error, Index, Search};
use nearkin_image::{Album, Update};

use super::*;

struct Setting {
    model: TempDir,
    photos: PathBuf,
    output: PathBuf,
}

impl Setting {
    fn new() -> Self {
        let model = tiny_model(0.0);
        let (photos, output) = (model.path().join("photos"), model.path().join("photos.nk"));
        for (seed, name) in ["a.png", "b.bmp", "trip/été.PNG"].iter().enumerate() {
            save(&photos, name, picture(70, 70, seed as u32));
        }
        Self { model, photos, output }
    }

    fn update(&self) -> (Index, Update) {
        Album::update(&self.photos, &self.output, Some(name(&self.model)), &Exec::default(), Ok).unwrap()
    }
}

fn counts(update: Update) -> [usize; 4] {
    [update.embedded, update.reused, update.removed, update.skipped.len()]
}

#[test]
fn indexing_again_embeds_only_what_changed() {
    let setting = Setting::new();
    let photos = &setting.photos;
    for clutter in ["notes.txt", "._a.png", "broken.jpg"] {
        fs::write(photos.join(clutter), "text").unwrap();
    }
    assert_eq!(counts(setting.update().1), [3, 0, 0, 1]);
    assert_eq!(counts(setting.update().1), [0, 3, 0, 1]);

    fs::rename(photos.join("a.png"), photos.join("moved.png")).unwrap();
    fs::remove_dir_all(photos.join("trip")).unwrap();
    save(photos, "new.png", picture(70, 70, 7));
    let changed = save(photos, "b.bmp", picture(70, 71, 8));
    let (index, update) = setting.update();
    assert_eq!(counts(update), [2, 1, 2, 1]);
    assert_eq!(index.ids(), Some(&Ids::Names(["b.bmp", "moved.png", "new.png"].map(String::from).into())));

    let exec = Exec::default();
    let encoder = ImageEncoder::reopen(&Album::of(&index).unwrap().encoder, None, &exec).unwrap();
    let queries = encoder.embed(&files([changed, photos.join("moved.png")]), &exec).unwrap().vectors;
    let nearest = index.query(queries.view()).unwrap().nearest(1, &exec).unwrap();
    assert_eq!(nearest.rows, [0, 1]);
    assert!(nearest.distances.iter().all(|&distance| distance < 1e-12));
}

#[test]
fn a_run_that_dies_keeps_its_whole_records() {
    let setting = Setting::new();
    let model = Some(name(&setting.model));
    assert!(
        Album::update(&setting.photos, &setting.output, model, &Exec::default(), |_| Err(Error::Interrupted)).is_err()
    );
    assert!(!setting.output.exists());
    let journal = setting.output.with_extension("nk.unfinished");
    let torn = fs::File::options().write(true).open(&journal).unwrap();
    torn.set_len(torn.metadata().unwrap().len() - 5).unwrap();
    assert_eq!(counts(setting.update().1), [1, 2, 0, 0]);
    assert!(!journal.exists());
}

#[test]
fn another_encoder_or_an_empty_folder_leaves_the_index_alone() {
    let setting = Setting::new();
    let _ = setting.update();
    let before = fs::read(&setting.output).unwrap();
    let refusal = |folder: &Path, model| {
        Album::update(folder, &setting.output, model, &Exec::default(), Ok).err().unwrap().to_string()
    };
    let other = tiny_model(1.0);
    assert!(refusal(&setting.photos, Some(name(&other))).contains("cannot be compared"));
    assert!(refusal(other.path(), None).contains("holds no JPEG"));
    assert_eq!(fs::read(&setting.output).unwrap(), before);
}

#[cfg(target_os = "linux")]
#[test]
fn names_that_are_not_text_stay_apart() {
    use std::os::unix::ffi::OsStrExt;
    let setting = Setting::new();
    for name in [b"\xe8.png", b"\xe9.png"] {
        fs::copy(setting.photos.join("a.png"), setting.photos.join(std::ffi::OsStr::from_bytes(name))).unwrap();
    }
    assert_eq!(counts(setting.update().1), [3, 2, 0, 0]);
}
