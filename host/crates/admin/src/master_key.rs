//! Changes the master key. The new key is added before the old one is retired, so no moment locks anyone out.

use std::path::PathBuf;

use anyhow::{Context, Result};
use home::Home;
use jiff::Timestamp;
use model::Event;
use serde_json::json;
use store::{Actor, MasterKey, Store};

/// What is left for the operator to do after a rotation.
pub enum Rotation {
    /// The home's file holds the new key, and the old one opens only backups.
    Done { old_key_file: PathBuf },
    /// The home's file holds the new key. Other replicas may have the old one, so both work until it is retired.
    Shared { old_key_file: PathBuf },
    /// As `Shared`, but the key came through this variable, so the operator must put the new one there.
    InVariable { variable: String, new_key: String },
}

pub async fn rotate(home: &Home, store: &Store, by: &Actor) -> Result<Rotation> {
    let _one_at_a_time = home.lock()?;
    let (old, new) = (MasterKey::of(home)?, MasterKey::generate());
    let mut change = store.begin_change(by).await?;
    store.master_keys.add(&mut change, home, &new).await?;
    change.commit(Event::MasterKeyAdded, None, json!({})).await?;
    if let Some(variable) = MasterKey::variable() {
        return Ok(Rotation::InVariable { variable, new_key: new.to_hex() });
    }
    let old_key_file = home.root.join(format!("master.key.{}.old", Timestamp::now().as_millisecond()));
    old.write(&old_key_file)?;
    new.write(&home.master_key_file())?;
    if store.is_postgres() {
        return Ok(Rotation::Shared { old_key_file });
    }
    retire(home, store, by).await?;
    Ok(Rotation::Done { old_key_file })
}

/// Leaves only the master key that this home has, which must be the newest. Gives the number of others.
pub async fn retire(home: &Home, store: &Store, by: &Actor) -> Result<u64> {
    let mut change = store.begin_change(by).await?;
    let retired = store.master_keys.retire_others(&mut change, home).await?.context(
        "there is a newer master key than this one, and it would be retired. Run this with the key that the last \
         `rotate` gave. If that key is lost, rotate again",
    )?;
    change.commit(Event::MasterKeyRetired, None, json!({ "keys": retired })).await?;
    store
        .master_keys
        .erase_retired()
        .await
        .context("the retired keys are still in the database's files. Run this again")?;
    Ok(retired)
}
