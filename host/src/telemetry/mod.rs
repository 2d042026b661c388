//! What the host tells its operator.

mod logs;
mod metrics;
mod text;

pub use logs::start_logs;
pub use metrics::METRICS;
pub use text::{printable, shortened};
