use image::codecs::png::PngEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ExtendedColorType, ImageEncoder, Rgba, RgbaImage};

use super::*;

#[test]
fn every_format_and_depth_gives_the_same_vector() {
    let (encoder, folder) = (tiny_encoder(), tempfile::tempdir().unwrap());
    let vector = |name, picture: DynamicImage| embed(&encoder, save(folder.path(), name, picture));
    let original = DynamicImage::from(picture(90, 70, 1));
    let expected = vector("a.png", original.clone());
    for name in ["A.BMP", "图片.webp", "a.tiff"] {
        assert_eq!(vector(name, original.clone()), expected, "{name}");
    }
    for name in ["a.JPG", "a.gif"] {
        assert!(cosine(&vector(name, original.clone()), &expected) > 0.99, "{name}");
    }
    assert_eq!(vector("deep.png", original.to_rgba16().into()), expected);
    let grey = DynamicImage::from(original.to_luma8());
    assert_eq!(vector("grey.tif", grey.to_luma16().into()), vector("grey.png", grey.to_rgb8().into()));

    let misnamed = folder.path().join("png.jpg");
    std::fs::copy(folder.path().join("a.png"), &misnamed).unwrap();
    assert_eq!(embed(&encoder, misnamed), expected);
}

#[test]
fn each_exif_orientation_is_turned_upright() {
    let (model, folder) = (tiny_model(0.0), tempfile::tempdir().unwrap());
    // No scaling, and an odd margin, so that a crop that is one pixel off shows.
    let centres = [[91, 64], [64, 91]].map(|size| (Framing::Centre, size));
    for (framing, [width, height]) in centres.into_iter().chain([[70, 42], [42, 70]].map(|size| (Framing::Whole, size)))
    {
        let (encoder, stored) = (
            nearkin_image::ImageEncoder::open(name(&model), framing, &Exec::default()).unwrap(),
            picture(width, height, 2),
        );
        for tag in 1..=8 {
            let path = folder.path().join("tagged.png");
            let mut png = PngEncoder::new(std::fs::File::create(&path).unwrap());
            let exif = [b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0", &[tag, 0, 0, 0, 0, 0, 0, 0][..]].concat();
            png.set_exif_metadata(exif).unwrap();
            png.write_image(&stored, stored.width(), stored.height(), ExtendedColorType::Rgb8).unwrap();
            let mut upright = DynamicImage::from(stored.clone());
            upright.apply_orientation(Orientation::from_exif(tag).unwrap());
            assert_eq!(embed(&encoder, path), embed(&encoder, save(folder.path(), "upright.png", upright)), "{tag}");
        }
    }
}

#[test]
fn transparency_is_white_unless_the_picture_is() {
    let (encoder, folder) = (tiny_encoder(), tempfile::tempdir().unwrap());
    let bar = |bar: [u8; 4], rest: [u8; 4]| {
        let picture = RgbaImage::from_fn(64, 64, |x, _| Rgba(if x < 30 { bar } else { rest }));
        embed(&encoder, save(folder.path(), "bar.png", picture))
    };
    let (red, white, black, hidden_green) = ([255, 0, 0, 255], [255; 4], [0, 0, 0, 255], [0, 255, 0, 0]);
    assert_eq!(bar(red, hidden_green), bar(red, white));
    assert_eq!(bar(white, hidden_green), bar(white, black));
}

#[test]
fn bad_files_are_named_and_the_rest_embedded() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| {
        std::fs::write(folder.path().join(name), bytes).unwrap();
        folder.path().join(name)
    };
    let good = save(folder.path(), "good.png", picture(1, 3000, 1));
    let whole = std::fs::read(save(folder.path(), "whole.png", picture(99, 99, 1))).unwrap();
    let jpeg = std::fs::read(save(folder.path(), "whole.jpg", picture(99, 99, 1))).unwrap();
    let mut huge = std::fs::read(save(folder.path(), "small.bmp", picture(4, 4, 1))).unwrap();
    huge[18..26].copy_from_slice(bytemuck::cast_slice(&[30_000u32, 30_000]));
    let paths = [
        write("empty.jpg", b""),
        write("text.jpg", b"not a picture"),
        good,
        write("cut.png", &whole[..whole.len() / 2]),
        write("cut.jpg", &jpeg[..jpeg.len() - 200]),
        write("huge.bmp", &huge),
        folder.path().join("missing.png"),
        write("motion.jpg", &[&jpeg[..], b"a video \xff\xda follows"].concat()),
    ];
    let embedded = tiny_encoder().embed(&files(paths), &Exec::default()).unwrap();
    assert_eq!(embedded.positions, [2, 7]);
    let reasons = [
        "empty.jpg: the file is empty",
        "text.jpg: not a JPEG",
        "cut.png",
        "cut short",
        "30000 × 30000",
        "missing.png",
    ];
    for (skipped, reason) in embedded.skipped.iter().zip(reasons) {
        assert!(skipped.to_string().contains(reason), "{skipped}");
    }
}
