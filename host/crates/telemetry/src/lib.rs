//! What the host tells its operator: logs, metrics and traces.

mod logs;
mod metrics;

mod traces;

pub use logs::start_logs;
pub use metrics::METRICS;

pub use traces::{TRACES, flush_traces, pass_trace_on, request_span, trace_outcome};
