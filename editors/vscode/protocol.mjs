/** Writes src/shared/protocol.ts from the protocol's schema. With --check, fails if they differ. */

import { readFileSync, writeFileSync } from "node:fs";
import { argv, exit, stderr } from "node:process";
import { URL } from "node:url";

const SCHEMA = new URL("../../spec/protocol.schema.json", import.meta.url);
const TYPES = new URL("src/shared/protocol.ts", import.meta.url);
const PLAIN = { integer: "number" };
const SUFFIXES = { objects: "", params: "Params", results: "Result" };

/** `objects.Chat` is `Chat`, and `params.OfChat` is `OfChatParams`. */
function nameOf(definition) {
  const [, group, name] = /(\w+)\.(\w+)$/.exec(definition);
  return name + (SUFFIXES[group] ?? "");
}

function typeOf(node) {
  if (node.$ref) return nameOf(node.$ref);
  if (node.anyOf) return node.anyOf.map(typeOf).join(" | ");
  if (node.enum) return node.enum.map((each) => JSON.stringify(each)).join(" | ");
  if (node.type === "array") return `Array<${typeOf(node.items)}>`;
  if (node.type === "object") return `Record<string, ${typeOf(node.additionalProperties)}>`;
  return PLAIN[node.type] ?? node.type ?? "unknown";
}

function declaration(name, members) {
  if (!members.length) return `export type ${name} = Record<string, never>;\n`;
  return `export interface ${name} {\n${members.map((each) => `  ${each};\n`).join("")}}\n`;
}

function definition([name, { properties, required }]) {
  const field = ([key, node]) => `${key}${required.includes(key) ? "" : "?"}: ${typeOf(node)}`;
  return declaration(nameOf(name), Object.entries(properties).map(field));
}

function methods(name, table) {
  const part = ([key, node]) => `${key}: ${typeOf(node)}`;
  const row = ([method, parts]) => `"${method}": { ${Object.entries(parts).map(part).join("; ")} }`;
  return declaration(name, Object.entries(table).map(row));
}

const schema = JSON.parse(readFileSync(SCHEMA, "utf8"));
const source = [
  "// Written by `npm run protocol` from spec/protocol.schema.json. Do not edit.\n",
  methods("Requests", schema.requests),
  methods("Commands", schema.commands),
  methods("Notifications", schema.notifications),
  ...Object.entries(schema.$defs).map(definition),
].join("\n");

if (!argv.includes("--check")) {
  writeFileSync(TYPES, source);
} else if (readFileSync(TYPES, "utf8") !== source) {
  stderr.write("src/shared/protocol.ts differs from the schema. Run `npm run protocol`.\n");
  exit(1);
}
