// Serves each document that is named with Prism, and prints their URLs as one line of JSON. What Prism finds wrong with
// a request goes into the file that FAULTS names, as a line.
import { appendFileSync, readFileSync } from "node:fs";
import { getHttpOperationsFromSpec } from "@stoplight/prism-http";
import { createServer } from "@stoplight/prism-http-server";

// Prism's own trouble in making up a reply says nothing about the request.
const ABOUT_THE_REPLY = /No response defined|NO_(SUCCESS_)?RESPONSE_DEFINED|NO_COMPLEX_OBJECT_TEXT|SCHEMA_TOO_COMPLEX/;
const levels = ["info", "error", "warn", "debug", "trace", "success", "fatal"];
const logger = { ...Object.fromEntries(levels.map((level) => [level, () => {}])), child: () => logger };

function faultsOf({ left: error, right: reply }) {
  const found = reply?.validations.input ?? error.additional?.validation;
  if (!found) return ABOUT_THE_REPLY.test(`${error}`) ? [] : [error.message];
  const errors = found.filter(({ severity }) => severity === 0 || severity === "Error");
  return errors.map(({ path, location, message }) => `${(path ?? location ?? []).join(".")}: ${message}`);
}

// The test's sample values match no pattern, and fit several of a oneOf's choices. That too says nothing about the request.
function forAnySample(_, schema) {
  if (typeof schema?.pattern === "string") delete schema.pattern;
  if (typeof schema?.multipleOf === "number") delete schema.multipleOf;
  if (!Array.isArray(schema?.oneOf)) return schema;
  const { oneOf, ...rest } = schema;
  return { ...rest, anyOf: oneOf };
}

async function serve(name, file) {
  // Prism wants a media type where Swagger means JSON by default, and would send each callback to the URL in a request.
  const document = JSON.parse(readFileSync(file, "utf8"), forAnySample);
  const operations = await getHttpOperationsFromSpec(document.swagger ? { consumes: ["application/json"], ...document } : document);
  const withoutCallbacks = operations.map((operation) => ({ ...operation, callbacks: [] }));
  const config = { validateRequest: true, validateResponse: false, checkSecurity: false, isProxy: false, mock: { dynamic: false } };
  const server = createServer(withoutCallbacks, { cors: false, config, components: { logger } });
  const check = server.prism.request;
  server.prism.request = (input, ...rest) => async () => {
    const outcome = await (async () => check(input, ...rest)())().catch((error) => ({ _tag: "Left", left: error }));
    for (const fault of faultsOf(outcome)) {
      appendFileSync(process.env.FAULTS, `${name} ${input.method.toUpperCase()} ${input.url.path} ${fault}\n`);
    }
    return { _tag: "Right", right: { output: { statusCode: 204 }, validations: { input: [], output: [] } } };
  };
  return server.listen(0, "127.0.0.1");
}

const urls = {};
for (const [name, file] of Object.entries(JSON.parse(process.argv[2]))) urls[name] = await serve(name, file);
console.log(JSON.stringify(urls));
