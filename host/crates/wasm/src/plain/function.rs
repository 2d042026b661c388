//! One exported function as a tool.

use model::{Code, Failure};
use std::fmt;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use wasmtime::component::{Component, ComponentExportIndex, Val};
use wit_parser::Resolve;

use super::docs::Docs;
use super::shape::{Member, Shape, ShapeReader};
use super::{schema, values};

/// An exported function, and the interface that exports it.
pub(super) struct Exported<'a> {
    /// The interface, such as `example:shapes/geometry@1.0.0`, or `None` for a function of the world itself.
    pub instance: Option<String>,
    pub function: &'a wit_parser::Function,
}

impl Exported<'_> {
    pub fn short_name(&self) -> String {
        values::key(&self.function.name)
    }

    pub fn long_name(&self) -> String {
        values::key(&format!("{}-{}", self.interface().unwrap_or_default(), self.function.name))
    }

    fn interface(&self) -> Option<&str> {
        self.instance.as_deref()?.split('@').next()?.rsplit('/').next()
    }
}

impl fmt::Display for Exported<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.instance {
            Some(instance) => write!(formatter, "{instance}#{}", self.function.name),
            None => formatter.write_str(&self.function.name),
        }
    }
}

pub(crate) struct Function {
    pub(super) tool_name: String,
    instance: Option<String>,
    name: String,
    docs: Option<String>,
    parameters: Vec<Member<Shape>>,
    result: Option<Shape>,
}

impl Function {
    /// Makes a tool of an exported function. The error says why the function cannot be one.
    pub(super) fn new(tool_name: String, export: &Exported, resolve: &Resolve, docs: &Docs) -> Result<Self> {
        let function = export.function;
        ensure!(function.kind.resource().is_none(), "it belongs to a resource, and nothing outlasts a call");
        ensure!(!function.kind.is_async(), "it is async, and this host runs WASI 0.2");
        let mut reader = ShapeReader::new(resolve, docs);
        let parameters = function.params.iter().map(|parameter| reader.field(&parameter.name, None, parameter.ty));
        Ok(Self {
            tool_name,
            instance: export.instance.clone(),
            name: function.name.clone(),
            docs: docs.of_function(export.interface(), &function.name),
            parameters: parameters.collect::<Result<_>>()?,
            result: function.result.map(|ty| reader.shape(ty)).transpose()?,
        })
    }

    /// The tool's entry in a manifest.
    pub(super) fn tool(&self) -> Value {
        let success = match &self.result {
            Some(Shape::Result(cases)) => &cases[0].payload,
            other => other,
        };
        // Before MCP 2026-07-28, an output schema had to describe an object.
        let output = success.as_ref().filter(|shape| matches!(shape, Shape::Record(_))).map(schema::of);
        json!({
            "name": self.tool_name,
            "description": self.docs.clone().unwrap_or_else(|| format!("Calls the function `{}`.", self.name)),
            "inputSchema": schema::of_record(&self.parameters),
            "outputSchema": output,
        })
    }

    pub fn index(&self, component: &Component) -> Option<ComponentExportIndex> {
        let instance = match &self.instance {
            Some(instance) => Some(component.get_export_index(None, instance)?),
            None => None,
        };
        component.get_export_index(instance.as_ref(), &self.name)
    }

    pub fn arguments(&self, json: &str) -> Result<Vec<Val>, Failure> {
        let invalid = |cause: &dyn fmt::Display| Failure::new(Code::InvalidArguments, cause.to_string());
        let object = serde_json::from_str(json).map_err(|error| invalid(&error))?;
        values::read_fields(&self.parameters, &object).map_err(|mismatch| invalid(&mismatch))
    }

    /// A place for the call to put its result, if it has one.
    pub fn result_slot(&self) -> Option<Val> {
        self.result.as_ref().map(|_| Val::Bool(false))
    }

    /// The tool's value as JSON text. The `err` of a `result` is the tool's error.
    pub fn reply(&self, result: Option<&Val>) -> Result<String, Failure> {
        let write = |value: Option<&Val>| {
            let json = value.map_or(Ok(Value::Null), values::write);
            json.map_err(|mismatch| Failure::new(Code::PluginError, mismatch.inside("result").to_string()))
        };
        let error = match result {
            Some(Val::Result(Ok(value))) => return Ok(write(value.as_deref())?.to_string()),
            Some(Val::Result(Err(error))) => write(error.as_deref())?,
            value => return Ok(write(value)?.to_string()),
        };
        let message = match error {
            Value::String(message) => message,
            Value::Null => format!("`{}` failed, and gave no reason.", self.tool_name),
            structured => structured.to_string(),
        };
        Err(Failure::new(Code::ToolError, model::shortened(&message, crate::bindings::MAX_MESSAGE)))
    }
}
