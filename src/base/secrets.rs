//! Keeps the passwords and the signed queries of URLs out of results and messages.

use serde_json::Value;

const HIDDEN: &str = "hidden";

/// Text with the user, the password and the query of each URL in it hidden. A query has an `=`.
pub fn without_secrets(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("://") {
        safe += before;
        safe += "://";
        rest = after;
        let word = &rest[..end_of_word(rest)];
        let host_end = word.find(['/', '?']).unwrap_or(word.len());
        // A password may hold a slash, as AWS's keys do. Otherwise a colon before the path starts a port.
        let has_password = word[..host_end].split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
        if let Some(at) = word[..if has_password { word.len() } else { host_end }].rfind('@') {
            safe += HIDDEN;
            rest = &rest[at..];
        }
        // A path may hold spaces, so it is taken to go on until the next URL.
        let url = &rest[..rest.find("://").unwrap_or(rest.len())];
        let query_end = |start: usize| {
            start + rest[start..start + end_of_word(&rest[start..])].trim_end_matches([':', ',', ']', '}']).len()
        };
        if let Some((start, _)) = url.match_indices('?').find(|&(start, _)| rest[start..query_end(start)].contains('='))
        {
            safe += &rest[..=start];
            safe += HIDDEN;
            rest = &rest[query_end(start)..];
        }
    }
    safe + rest
}

fn end_of_word(text: &str) -> usize {
    text.find(|c: char| c.is_whitespace() || "\"`".contains(c)).unwrap_or(text.len())
}

/// The same for each text in a value.
pub fn hide_secrets(value: &mut Value) {
    match value {
        Value::String(text) => *text = without_secrets(text),
        Value::Array(items) => items.iter_mut().for_each(hide_secrets),
        Value::Object(entries) => entries.values_mut().for_each(hide_secrets),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("--set input=https://h/a.nc?X-Sig=abc&e=1: no", "--set input=https://h/a.nc?hidden: no")]
    #[case("[https://h:80/a b?s=1, https://h/b?s=2]", "[https://h:80/a b?hidden, https://h/b?hidden]")]
    #[case("`s3://AKIA:se/cret@b/k` and az://c/k?sig=x", "`s3://hidden@b/k` and az://c/k?hidden")]
    #[case("https://token@h/a?to=https://g/b&s=1", "https://hidden@h/a?hidden")]
    #[case("s3://b/t?.nc, s3://b/me@2x.tif; why? a=b", "s3://b/t?.nc, s3://b/me@2x.tif; why? a=b")]
    fn only_secrets_are_hidden(#[case] text: &str, #[case] safe: &str) {
        assert_eq!(without_secrets(text), safe);
    }
}
