use nearkin::model::Method;
use nearkin::{FitOptions, Model};
use nearkin_image::{Examples, Recipe};

use super::*;

fn fit(folder: &Path, encoder: &TempDir) -> Model {
    let exec = Exec::default();
    let examples = Examples::of_folder(folder, Some(name(encoder)), None, &exec).unwrap();
    let mut model = Model::fit(&examples.table, &examples.options(FitOptions::default()), &exec).unwrap();
    examples.recipe.record(&mut model);
    model
}

fn read(model: &Model, folder: &Path) -> nearkin::table::Table {
    let listing = Listing::of(folder, &Exec::default()).unwrap().with_classes().unwrap();
    Recipe::of(model).unwrap().read(listing, None, &Exec::default()).unwrap().table
}

#[test]
fn every_folder_name_is_a_class_of_its_own() {
    let (encoder, exec) = (tiny_model(0.0), Exec::default());
    let (first, later) = (encoder.path().join("first"), encoder.path().join("later"));
    for (seed, class) in (0..).zip(["007", "7", "a", "na"]) {
        save(&first, &format!("{class}/only.png"), picture(70, 70, seed));
    }
    save(&later, "A/only.png", picture(70, 70, 9));
    let mut model = fit(&first, &encoder);
    assert_eq!((model.summary().method, Recipe::of(&model).unwrap().drawings), (Method::Centroid, false));
    model.add_rows(&read(&model, &later), &exec).unwrap();
    assert_eq!(model.classes().len(), 5);
    for folder in [first, later] {
        assert_eq!(model.evaluate(&read(&model, &folder), &exec).unwrap().scores.accuracy, Some(1.0));
    }
}

#[test]
fn drawings_are_told_apart_wherever_they_lie_and_at_any_size() {
    let encoder = tiny_model(0.0);
    type Stroke = fn(i32, i32) -> bool;
    let shapes: [(&str, Stroke); 3] = [
        ("plus", |x, y| x.abs().min(y.abs()) < 2),
        ("cross", |x, y| (x.abs() - y.abs()).abs() < 2),
        ("corner", |x, y| x.min(y) < -17),
    ];
    let draw = |folder: &str, centre: i32, zoom: f32| {
        for (class, is_ink) in shapes {
            let drawing = RgbImage::from_fn(96, 96, |x, y| {
                let [x, y] = [x, y].map(|at| ((at as i32 - centre) as f32 / zoom).round() as i32);
                Rgb([if x.abs().max(y.abs()) <= 20 && is_ink(x, y) { 0 } else { 255 }; 3])
            });
            save(encoder.path(), &format!("{folder}/{class}/drawing.png"), drawing);
        }
        encoder.path().join(folder)
    };
    let model = fit(&draw("small", 30, 1.0), &encoder);
    assert!(Recipe::of(&model).unwrap().drawings);
    let evaluation = model.evaluate(&read(&model, &draw("large", 55, 1.6)), &Exec::default()).unwrap();
    assert_eq!(evaluation.scores.accuracy, Some(1.0));
}
