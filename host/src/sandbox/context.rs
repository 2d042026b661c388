use jiff::{Timestamp, ZonedDateTime};
use wasmtime::Result;

use super::bindings::{Answer, context};
use super::{Change, Level, State};
use crate::config::Failure;

impl context::Host for State {
    async fn tenant_id(&mut self) -> Result<String> {
        Ok(self.outside.services.tenant_id())
    }

    async fn request_id(&mut self) -> Result<String> {
        Ok(self.outside.services.request_id())
    }

    async fn client_capabilities(&mut self) -> Result<String> {
        Ok(self.outside.services.client_capabilities())
    }

    async fn settings(&mut self) -> Answer<String> {
        Ok(self.outside.services.settings().await.map_err(Into::into))
    }

    async fn workspace(&mut self) -> Answer<String> {
        Ok(self.outside.services.workspace().map(|path| path.display().to_string()).map_err(Into::into))
    }

    async fn today(&mut self, zone: String) -> Answer<context::Day> {
        let day = Timestamp::now().in_tz(&zone).and_then(|now| day_of(&now));
        let unknown =
            |_| Failure::new("unknown_zone", format!("{zone:?} is no IANA time zone, such as Europe/Berlin."));
        Ok(day.map_err(unknown).map_err(Into::into))
    }

    async fn log(&mut self, level: context::Level, message: String) -> Result<()> {
        self.output.charge(message.len())?;
        let level = match level {
            context::Level::Debug => Level::Debug,
            context::Level::Info => Level::Info,
            context::Level::Notice => Level::Notice,
            context::Level::Warning => Level::Warning,
            context::Level::Error => Level::Error,
            context::Level::Critical => Level::Critical,
            context::Level::Alert => Level::Alert,
            context::Level::Emergency => Level::Emergency,
        };
        if level > Level::Debug || tracing::enabled!(tracing::Level::DEBUG) {
            self.output.log(&message);
        }
        self.outside.services.log(level, message);
        Ok(())
    }

    async fn progress(&mut self, done: f64, total: Option<f64>, message: Option<String>) -> Result<()> {
        // Too much progress is no reason to fail a call.
        if self.output.charge(message.as_ref().map_or(0, String::len)).is_ok() {
            self.outside.services.progress(done, total, message);
        }
        Ok(())
    }

    async fn answer(&mut self, id: String) -> Result<Option<String>> {
        Ok(self.outside.services.answer(&id))
    }

    async fn approval(&mut self, id: String) -> Result<Option<String>> {
        Ok(self.outside.services.approval(&id))
    }

    async fn state(&mut self) -> Result<Option<String>> {
        Ok(self.outside.services.state())
    }

    async fn changed(&mut self, what: context::Change) -> Result<()> {
        let (change, size) = match what {
            context::Change::ToolList => (Change::Tools, 0),
            context::Change::PromptList => (Change::Prompts, 0),
            context::Change::ResourceList => (Change::Resources, 0),
            context::Change::Contents(uri) => (Change::Contents(uri.clone()), uri.len()),
        };
        self.output.charge(size)?;
        self.outside.services.changed(change);
        Ok(())
    }
}

fn day_of(now: &ZonedDateTime) -> std::result::Result<context::Day, jiff::Error> {
    let end = now.date().tomorrow()?.to_zoned_datetime(now.time_zone().clone())?;
    Ok(context::Day { date: now.date().to_string(), ends_at: end.timestamp().to_string() })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_day_ends_at_the_zones_midnight_even_when_clocks_change() {
        let day = super::day_of(&"2026-03-29T00:30[Europe/Berlin]".parse().unwrap()).unwrap();
        assert_eq!((&*day.date, &*day.ends_at), ("2026-03-29", "2026-03-29T22:00:00Z"));
    }
}
