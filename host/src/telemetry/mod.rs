//! What the host tells its operator.

mod logs;
mod metrics;
mod text;
mod traces;

pub use logs::start_logs;
pub use metrics::METRICS;
pub use text::{printable, shortened};
pub use traces::{TRACES, flush_traces, pass_trace_on, request_span, trace_outcome};
