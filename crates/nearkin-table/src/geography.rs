//! Which columns hold latitude and longitude.

const LATITUDE: &[&str] = &["lat", "lats", "breite", "breitengrad", "широта"];
const LONGITUDE: &[&str] = &["lon", "lons", "lng", "long", "laenge", "länge", "längengrad", "долгота"];
/// These count anywhere in a name.
const LATITUDE_STEMS: &[&str] = &["latitud", "纬度", "緯度"];
const LONGITUDE_STEMS: &[&str] = &["longitud", "经度", "經度", "経度"];

/// The positions of latitude and longitude among `names`, if the names say. Of two columns, one name is enough.
pub(crate) fn latitude_and_longitude(names: &[&str]) -> Option<[usize; 2]> {
    let words: Vec<_> = names.iter().map(|name| words(name)).collect();
    let find = |whole: &[&str], stems: &[&str]| {
        let has_stem = |word: &String| stems.iter().any(|stem| word.contains(stem));
        let named = |test: &dyn Fn(&[String]) -> bool| Vec::from_iter((0..names.len()).filter(|&at| test(&words[at])));
        let is_word = |word: &String| whole.contains(&word.as_str()) || has_stem(word);
        // `long` itself comes before `long_term_rate`.
        let bare = named(&|words| matches!(words, [only] if is_word(only)));
        let found = if bare.is_empty() { named(&|words| words.iter().any(is_word)) } else { bare };
        if let [only] = found[..] { Some(only) } else { None }
    };
    match (find(LATITUDE, LATITUDE_STEMS), find(LONGITUDE, LONGITUDE_STEMS)) {
        (Some(latitude), Some(longitude)) => (latitude != longitude).then_some([latitude, longitude]),
        (Some(latitude), None) if names.len() == 2 => Some([latitude, 1 - latitude]),
        (None, Some(longitude)) if names.len() == 2 => Some([1 - longitude, longitude]),
        _ => None,
    }
}

/// The words of `pickup_lat`, `Lat (deg)` or `gpsLon2`, in lower case.
fn words(name: &str) -> Vec<String> {
    let letters: Vec<char> = name.chars().collect();
    let continues =
        |a: &char, b: &char| a.is_alphabetic() && b.is_alphabetic() && !(a.is_lowercase() && b.is_uppercase());
    let words = letters.chunk_by(continues).filter(|word| word[0].is_alphabetic());
    words.map(|word| String::from_iter(word).to_lowercase()).collect()
}
