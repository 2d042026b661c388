//! A setting's variable has a `_FILE` form, as container platforms hand out secrets.

use mortise_tests::{Home, Postgres, assert_contains, write};

/// Saves a value as an editor on Windows would, and names the file in a variable.
fn set_in_file(home: &Home, variable: &str, value: &str) {
    write(home.beside(variable), format!("\u{feff} {value} \r\n"));
    home.set(variable, home.beside(variable).to_str().unwrap());
}

#[tokio::test]
async fn the_master_key_is_read_from_its_file_and_a_rotation_prints_the_new_one() {
    let (home, key) = (Home::absent(), "ab".repeat(32));
    set_in_file(&home, "MORTISE_MASTER_KEY_FILE", &key);
    home.run(&["init"]).await;
    assert!(!home.path().join("master.key").exists(), "a key of its own was made");
    set_in_file(&home, "MORTISE_MASTER_KEY_FILE", &"cd".repeat(32));
    assert_contains!(home.fail(&["tenant", "list"]).await, "not the database's master key");

    set_in_file(&home, "MORTISE_MASTER_KEY_FILE", &key);
    let new_key = home.run(&["master-key", "rotate"]).await;
    assert!(new_key.len() == 64 && new_key != key && !home.path().join("master.key").exists(), "{new_key}");
    set_in_file(&home, "MORTISE_MASTER_KEY_FILE", &new_key);
    home.run(&["master-key", "retire"]).await;
}

#[tokio::test]
async fn the_database_url_and_any_other_setting_are_too_and_doctor_knows_the_form() {
    let (home, postgres) = (Home::absent(), Postgres::new().await);
    set_in_file(&home, "MORTISE_DATABASE_URL_FILE", &postgres.url());
    set_in_file(&home, "MORTISE_PLUGINS_DIR_FILE", home.workspace().to_str().unwrap());
    home.run(&["tenant", "add", "acme"]).await;
    assert!(!home.path().join("mortise.db").exists(), "it used SQLite");
    assert_contains!(postgres.sql("SELECT name FROM tenants"), "acme");
    write(home.workspace().join("page.wasm"), "<html>");
    let findings = home.fail(&["doctor"]).await;
    assert!(
        findings.contains("page.wasm")
            && !findings.lines().any(|line| line.starts_with("warning") && line.contains("_FILE")),
        "{findings}"
    );
}

#[tokio::test]
async fn both_forms_or_a_missing_or_empty_file_is_an_error_that_names_the_variable() {
    let key = "ab".repeat(32);
    for (variable, value) in [("MORTISE_MASTER_KEY", &*key), ("MORTISE_DATABASE_URL", "postgres://me@127.0.0.1:9/db")] {
        let (home, file_form) = (Home::absent(), format!("{variable}_FILE"));
        home.set(&file_form, home.beside("absent").to_str().unwrap());
        assert_contains!(home.fail(&["init"]).await, file_form);
        set_in_file(&home, &file_form, "");
        assert_contains!(home.fail(&["init"]).await, file_form);
        set_in_file(&home, &file_form, value);
        home.set(variable, value);
        let complaint = home.fail(&["init"]).await;
        assert!(complaint.contains(&file_form) && !complaint.contains(value), "{complaint}");
        assert!(!home.path().join("master.key").exists());
    }
}
