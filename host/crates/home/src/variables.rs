//! Environment variables, each of which may instead name a file that holds its value.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::read_text;

/// The value of the variable `name`, or the contents of the file that `name_FILE` names, which is how Docker and
/// Kubernetes hand over secrets. A blank variable counts as unset.
pub fn variable(name: &str) -> Result<Option<String>> {
    read_either(name, |name| std::env::var(name).ok())
}

fn read_either(name: &str, look_up: impl Fn(&str) -> Option<String>) -> Result<Option<String>> {
    let file_name = format!("{name}_FILE");
    let filled = |name: &str| look_up(name).map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
    match (filled(name), filled(&file_name)) {
        (value, None) => Ok(value),
        (Some(_), Some(_)) => bail!("both {name} and {file_name} are set. Unset one of them"),
        (None, Some(file)) => {
            let text = read_text(Path::new(&file)).with_context(|| format!("{file_name} is not valid"))?;
            let text = text.with_context(|| format!("{file_name} names {file}, but there is no such file"))?;
            ensure!(!text.trim().is_empty(), "{file_name} names {file}, which is empty");
            Ok(Some(text.trim().to_owned()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_comes_from_the_variable_or_its_file_but_not_from_both() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("saved"), "\u{feff}secret \r\n").unwrap();
        std::fs::write(folder.path().join("blank"), "\n").unwrap();
        let read = |value: &str, file: &str| {
            let file = if file.is_empty() { String::new() } else { folder.path().join(file).display().to_string() };
            read_either("A", |name| Some(if name == "A" { value.to_owned() } else { file.clone() }))
        };
        assert_eq!(read(" ", "").unwrap(), None);
        assert_eq!([read("secret", "").unwrap().unwrap(), read("", "saved").unwrap().unwrap()], ["secret"; 2]);
        for (value, file, cause) in
            [("a", "saved", "both A and A_FILE"), ("", "absent", "no such file"), ("", "blank", "empty")]
        {
            assert!(read(value, file).unwrap_err().to_string().contains(cause), "{cause}");
        }
    }
}
