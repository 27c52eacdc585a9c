use rstest::rstest;
use serde_json::{Value, json};

use super::parse;

#[rstest]
#[case::scalars_stay_text("[1.10, 0x1F, yes, 'null', !!str ~, !!int 7]", json!(["1.10", "0x1F", "yes", "null", "~", "7"]))]
#[case::nulls("{a: , b: ~, c: NULL, d: !!null null, e}", json!({"a": null, "b": null, "c": null, "d": null, "e": null}))]
#[case::keys_stay_text("{null: a, 1.0: b}", json!({"null": "a", "1.0": "b"}))]
#[case::brackets_not_indented("a:\n  b: [\n1,\n2\n]", json!({"a": {"b": ["1", "2"]}}))]
#[case::quotes_not_indented("a: 'b\nc'", json!({"a": "b c"}))]
#[case::block_text_at_the_end("a: |\n  [b", json!({"a": "[b"}))]
#[case::anchor_defined_again("[&x 1, &x 2, &y 3, *x]", json!(["1", "2", "3", "2"]))]
#[case::alias_as_key("[&k a, {*k : b}]", json!(["a", {"a": "b"}]))]
#[case::merges("{<<: [{a: 1, b: 1}, {b: 2, c: 2}], a: 0}", json!({"a": "0", "b": "1", "c": "2"}))]
#[case::only_a_comment("# a", json!(null))]
fn text_gives_its_tree(#[case] text: &str, #[case] tree: Value) {
    assert_eq!(parse(text).unwrap().0, tree);
}

#[rstest]
#[case("a: 1\nb: !include c", 2, "without `!` tags")]
#[case("a: !!null 1", 1, "tagged as null")]
#[case("a: 1\n[b]: c", 2, "a name as a key")]
#[case("a: 1\nb: *.npy", 2, "while scanning an alias")]
#[case("a: 1\nb: *c", 2, "unknown anchor `c`")]
#[case("a: &a\n- *a", 2, "inside the value that it stands for")]
#[case("a: 1\n<<: 2", 2, "merges a mapping")]
#[case("a: 1\n\nb: \u{1}", 3, "control characters")]
#[case("a: 1\n---\nb: 2", 2, "more than one YAML document")]
#[case(&format!("a: &a {0}{1}\nb: {0}*a{1}", "[".repeat(40), "]".repeat(40)), 1, "nested more deeply")]
fn a_fault_has_its_line(#[case] text: &str, #[case] line: usize, #[case] message: &str) {
    let error = parse(text).err().unwrap();
    assert!(error.line == line && error.message.contains(message), "{error:?}");
}

#[rstest]
#[case("a", 1)]
#[case("a.1", 3)]
#[case("a.1.c", 4)]
#[case("a.1.missing", 3)]
#[case("a.9", 2)]
#[case("d", 5)]
#[case("d.c", 4)]
fn a_path_has_its_line(#[case] path: &str, #[case] line: usize) {
    let (_, outline) = parse("a:\n- [x, y]\n- &m {b: 1,\n  c: 2}\nd: *m").unwrap();
    assert_eq!(outline.line_of(&path.split('.').map(String::from).collect::<Vec<_>>()), Some(line));
}
