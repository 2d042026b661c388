//! What the host tells its operator.

mod logs;
mod text;

pub use logs::start_logs;
pub use text::{printable, shortened};
