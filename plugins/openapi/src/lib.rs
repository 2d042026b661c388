//! The driver of `NAME.openapi.json` and `NAME.openapi.yaml`: Swagger 2.0, and OpenAPI 3.0, 3.1 and 3.2.
//!
//! [`describe`] reads a document once, and gives each operation a tool and a [`plan::Plan`]. [`call`] makes one request
//! from a plan, and knows nothing of the document.

mod call;
mod describe;
mod media;
mod plan;

use mortise_sdk::driver::Driver;
use mortise_sdk::plugin;

plugin! { driver: Driver::new(describe::describe, call::call) }
