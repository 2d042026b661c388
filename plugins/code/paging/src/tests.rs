use serde_json::{Value, json};

use super::*;

fn request(budget: u64, cursor: Option<&str>) -> PageRequest<'_> {
    PageRequest { budget: Some(budget), cursor }
}

fn random_text(random: &mut fastrand::Rng, max_chars: usize) -> String {
    (0..random.usize(..max_chars)).map(|_| ['a', 'é', '"', '\n', '😀', ' '][random.usize(..6)]).collect()
}

#[test]
fn a_result_that_fits_is_left_as_it_is() {
    let result = json!({ "name": "a", "items": [1, 2] });
    assert_eq!(page_lists(&result, &["items"], request(2048, None)).unwrap().0, result);
    assert_eq!(page_text("a\nb", "2 lines.", request(2048, Some(" "))).unwrap(), "a\nb");
}

#[test]
fn pages_of_lists_fit_start_with_totals_and_add_up_to_the_whole() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..30 {
        let mut list = || Vec::from_iter((0..random.usize(50..200)).map(|_| random_text(&mut random, 80)));
        let (result, budget) = (json!({ "a": list(), "name": "x", "inner": { "b": list() } }), random.u64(2048..5000));
        let (mut cursor, mut seen) = (None::<String>, [Vec::new(), Vec::new()]);
        loop {
            let page = page_lists(&result, &["a", "absent", "inner/b"], request(budget, cursor.as_deref())).unwrap().0;
            assert!(page.to_string().len() as u64 <= budget && page.to_string().starts_with(r#"{"totals":{"a":"#));
            assert_eq!(page["name"], "x");
            seen[0].extend(page["a"].as_array().unwrap().clone());
            seen[1].extend(page["inner"]["b"].as_array().unwrap().clone());
            cursor = page["next_cursor"].as_str().map(String::from);
            assert_eq!(page.get("truncated").is_some(), cursor.is_some());
            if cursor.is_none() {
                break;
            }
        }
        assert_eq!(json!(seen), json!([result["a"], result["inner"]["b"]]));
    }
}

#[test]
fn pages_of_text_fit_and_add_up_to_the_whole() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..30 {
        let text = random_text(&mut random, 9000) + &"é".repeat(3000);
        let (mut cursor, mut seen) = (None::<String>, String::new());
        while cursor.is_some() || seen.is_empty() {
            let page = page_text(&text, "Many lines.", request(2048, cursor.as_deref())).unwrap();
            assert!(page.len() <= 2048);
            let (notice, body) = page.split_once('\n').unwrap();
            seen += body;
            cursor = notice.split('"').nth(1).map(String::from);
        }
        assert_eq!(seen, text);
    }
}

#[test]
fn one_entry_larger_than_a_page_is_shortened_and_says_so() {
    let result = json!({ "items": [{ "name": "Big", "methods": vec!["method"; 5000], "type": "a".repeat(9000) }, 1] });
    let page = page_lists(&result, &["items"], request(2048, None)).unwrap().0;
    assert!(page.to_string().len() <= 2048 && page["truncated"].as_str().unwrap().contains("lost its end"), "{page}");
    assert_eq!([&page["items"][0]["name"], &page["items"][0]["methods"][0]], ["Big", "method"]);
}

#[test]
fn a_cursor_fits_only_the_result_that_gave_it() {
    let result = |count| json!({ "items": vec!["an entry"; count] });
    let first = page_lists(result(900), &["items"], request(2048, None)).unwrap().0;
    let with = |result: Value, cursor| page_lists(result, &["items"], request(2048, cursor)).err();
    assert_eq!(with(result(900), first["next_cursor"].as_str()), None);
    assert_eq!(with(result(901), first["next_cursor"].as_str()), Some(InvalidCursor));
    assert_eq!(with(result(900), Some("nonsense")), Some(InvalidCursor));
}
