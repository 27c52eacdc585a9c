//! A kind's JSON Schema: its own fields, and those that every problem has.

use schemars::{Schema, SchemaGenerator, generate::SchemaSettings, transform::transform_subschemas};
use serde_json::{Value, json};

use super::Kind;
use crate::input::FORMAT_VERSION;

pub fn of<K: Kind>() -> Value {
    let inlined = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let machine = inlined.into_generator().subschema_for::<K::Machine>();
    with_common_fields(K::NAME, SchemaGenerator::default().into_root_schema_for::<K::Fields>(), machine)
}

fn with_common_fields(kind: &str, fields: Schema, mut machine: Schema) -> Value {
    require_nothing(&mut machine);
    let mut machine = machine.to_value();
    machine["properties"]["base"] =
        json!({"type": "string", "description": "The built-in name or the path to build on."});
    for label in ["name", "description"] {
        machine["properties"][label] = json!({"type": "string"});
    }

    let mut schema = fields.to_value();
    schema["title"] = format!("outcore {kind} problem").into();
    let properties = &mut schema["properties"];
    properties["version"] = json!({"const": FORMAT_VERSION});
    properties["name"] = json!({"type": "string", "description": "Free text."});
    properties["kind"] = json!({"const": kind});
    properties["machine"] = json!({
        "description": "A built-in name, a path, or figures to lay over a base.",
        "anyOf": [{"type": "string"}, machine],
    });
    properties["vary"] = json!({
        "description": "For `batch`: dotted keys, each with the values to try.",
        "type": "object",
        "additionalProperties": {"type": "array", "minItems": 1},
    });
    let own = schema["required"].as_array().into_iter().flatten().cloned();
    schema["required"] = [json!("kind")].into_iter().chain(own).collect();
    schema
}

/// A mapping gives only the figures that differ from its base.
fn require_nothing(schema: &mut Schema) {
    schema.remove("required");
    transform_subschemas(&mut require_nothing, schema);
}
