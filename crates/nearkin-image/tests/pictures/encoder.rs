use nearkin::exec::Isa;

use super::*;

#[test]
fn every_instruction_set_agrees_with_transformers() {
    // The start of `Dinov2Model`'s pooled output, for the same weights and picture.
    let expected = [0.1496, 1.0488, 0.1343, 0.3091, -2.1978, 1.0031, -0.51, -0.4045];
    let model = tiny_model(0.0);
    let path = save(model.path(), "picture.png", picture(91, 64, 1));
    for isa in Isa::available() {
        let vector = embed(
            &ImageEncoder::open(name(&model), Framing::Centre, &Exec::default().with_isa(isa)).unwrap(),
            path.clone(),
        );
        let tolerance = if isa.name() == "avx512" { 3e-2 } else { 5e-4 };
        assert!(vector.iter().zip(expected).all(|(a, b)| (a - b).abs() < tolerance), "{isa:?}: {:?}", &vector[..8]);
    }
}

#[test]
fn the_same_weights_elsewhere_are_accepted_and_others_refused() {
    let exec = Exec::default();
    let id = tiny_encoder().id().clone();
    assert!(ImageEncoder::reopen(&id, Some(name(&tiny_model(0.0))), &exec).is_ok());
    let refusal = |model| ImageEncoder::reopen(&id, model, &exec).err().unwrap().to_string();
    let other = tiny_model(1.0);
    assert!(refusal(Some(name(&other))).contains("cannot be compared"));
    assert!(refusal(None).contains("is gone"));
}

#[test]
fn a_model_that_was_replaced_is_read_again() {
    let (model, other) = (tiny_model(0.0), tiny_model(1.0));
    let fingerprint =
        || ImageEncoder::open(name(&model), Framing::Whole, &Exec::default()).unwrap().id().fingerprint.clone();
    let before = fingerprint();
    std::fs::rename(other.path().join("model.safetensors"), model.path().join("model.safetensors")).unwrap();
    assert_ne!(fingerprint(), before);
}

#[test]
fn a_faulty_model_is_an_error() {
    let faults =
        [("dinov2", "vit"), ("\"hidden_size\": 64", "\"hidden_size\": 32"), ("heads\": 2", "heads\": 0"), ("14", "0")];
    for (right, wrong) in faults {
        let model = tiny_model(0.0);
        let config = model.path().join("config.json");
        std::fs::write(&config, std::fs::read_to_string(&config).unwrap().replace(right, wrong)).unwrap();
        let error = ImageEncoder::open(name(&model), Framing::Whole, &Exec::default()).err().unwrap();
        assert!(error.to_string().contains("not a usable image model"), "{error}");
    }
}
