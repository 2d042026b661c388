//! `ts_analyze` and `ts_get_types`.

use serde_json::{Value, json};

use super::{Project, each};

const SOURCE: &str = "import main, { a as b } from './other';
import * as path from 'node:path';
export class Store {
  static readonly limit = 3;
  constructor(private root: string) {}
  async load(id: number) { return new Date(); }
  private hide(): void {}
}
export interface Saver { readonly id: string; save(text: string): boolean }
export type Id = string | number;
export enum Mode { Read, Write = 4 }
export const twice = (value: number) => value * 2;
namespace Inner {}
function opaque() { return path.join(); }
export { opaque };
export * from './other';";

async fn project() -> Project {
    let other = "export function a(flag = true): Promise<void> {}";
    Project::new(&[("a.ts", SOURCE), ("other.ts", other), ("barrel.ts", "export * from './a';")]).await
}

async fn types(project: &mut Project, file: &str, name: &str) -> Value {
    project.call("ts_get_types", json!({ "file_path": file, "symbol_name": name })).await.value()
}

#[tokio::test]
async fn an_outline_lists_symbols_imports_and_exports() {
    let outline = project().await.call("ts_analyze", json!({ "file_path": "a.ts" })).await.value();
    let load = json!({
        "name": "load", "parameters": [{ "name": "id", "type": "number" }], "returnType": "Promise<Date>", "isStatic": false,
    });
    let constructor = json!([{ "name": "root", "type": "string" }]);
    let symbols = json!([
        { "name": "Store", "kind": "class", "line": 3, "constructorParams": constructor, "methods": [load] },
        { "name": "Saver", "kind": "interface", "line": 9 },
        { "name": "Id", "kind": "type", "line": 10 },
        { "name": "Mode", "kind": "enum", "line": 11 },
        { "name": "twice", "kind": "variable", "line": 12, "type": "(value: number) => number" },
        { "name": "Inner", "kind": "namespace", "line": 13 },
        { "name": "opaque", "kind": "function", "line": 14, "type": "unknown", "unresolved": true },
    ]);
    assert_eq!(outline["symbols"], symbols);
    assert_eq!(each(&outline["imports"], "source"), json!(["./other", "node:path"]));
    assert_eq!(each(&outline["imports"], "imported"), json!([["a", "main"], ["path"]]));
    assert_eq!(each(&outline["exports"], "name"), json!(["Store", "Saver", "Id", "Mode", "twice", "opaque", "*"]));
    let kinds = json!(["class", "interface", "type", "enum", "variable", "export", "export"]);
    assert_eq!(each(&outline["exports"], "kind"), kinds);
}

#[tokio::test]
async fn each_kind_of_type_has_its_shape() {
    let mut project = project().await;
    for (name, field, expected) in [
        ("Store", "/type", json!("class")),
        ("Store", "/properties/0", json!({ "name": "limit", "type": "3", "isStatic": true, "isReadonly": true })),
        ("Saver", "/properties/0/isReadonly", json!(true)),
        ("Saver", "/methods/0/returnType", json!("boolean")),
        ("Id", "/returnType", json!("string | number")),
        ("Mode", "/properties/1/type", json!("4")),
        ("twice", "/parameters", json!([{ "name": "value", "type": "number" }])),
        ("twice", "/returnType", json!("number")),
        ("opaque", "/unresolved", json!(true)),
        ("b", "/parameters/0/type", json!("boolean")),
    ] {
        assert_eq!(types(&mut project, "a.ts", name).await.pointer(field), Some(&expected), "{name}{field}");
    }
    let reexported = types(&mut project, "barrel.ts", "Saver").await;
    assert_eq!(reexported["file_path"], project.home.workspace().join("a.ts").to_str().unwrap());
    assert_eq!(types(&mut project, "a.ts", "Absent").await, "Type definition not found for symbol: Absent");
}
