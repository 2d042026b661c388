// Asks the tools what the compiler was asked, and scores their answers.

class Score {
  agreed = 0;
  /** Missed, but listed under `possible_references`. */
  hedged = [];
  missed = [];
  extra = [];
  questions = 0;
  possible = 0;

  add(label, expected, given, possible = []) {
    const [truth, answer, hedges] = [new Set(expected), new Set(given), new Set(possible)];
    this.questions += 1;
    this.possible += hedges.size;
    for (const fact of truth) {
      if (answer.has(fact)) this.agreed += 1;
      else (hedges.has(fact) ? this.hedged : this.missed).push(`${label} ${fact}`);
    }
    this.extra.push(...[...answer].filter((fact) => !truth.has(fact)).map((fact) => `${label} ${fact}`));
  }

  toJSON() {
    const expected = this.agreed + this.hedged.length + this.missed.length;
    const precision = this.agreed / (this.agreed + this.extra.length);
    const recallWithPossible = (this.agreed + this.hedged.length) / expected;
    return { ...this, expected, precision, recall: this.agreed / expected, recallWithPossible };
  }
}

/** `call(tool, arguments)` resolves to a tool's result. */
export async function compare(files, call) {
  const topics = ["exported", "methods", "symbols", "signatures", "imports", "exports", "complexity"];
  const scores = Object.fromEntries(topics.map((topic) => [topic, new Score()]));
  const places = (references = []) => references.map((it) => `${it.file_path}:${it.line}:${it.column}`);
  for (const file of files) {
    const file_path = file.path;
    for (const topic of ["exported", "methods"]) {
      for (const { name, references } of file[topic]) {
        const found = await call("ts_get_references", { file_path, symbol_name: name, include_test: true, recursive: false });
        scores[topic].add(name, references, places(found.references), places(found.possible_references));
      }
    }
    const { symbols, imports, exports } = await call("ts_analyze", { file_path });
    const { strategies } = await call("ts_test_strategist", { target_file_path: file_path });
    const given = {
      symbols: symbols.map((it) => `${it.kind} ${it.name} ${it.line}`),
      imports: imports.map((it) => `${it.source} ${it.imported}`),
      exports: exports.map((it) => `${it.kind} ${it.name}`),
      complexity: strategies.map((it) => `${it.class_name ? `${it.class_name}.` : ""}${it.function_name} ${it.complexity}`),
    };
    for (const [topic, facts] of Object.entries(given)) scores[topic].add(file_path, file[topic], facts);
    scores.signatures.add(file_path, file.signatures.map((it) => JSON.stringify(it)), signatures(symbols, file.signatures));
  }
  return scores;
}

/** The tool's methods in the oracle's form, without the types that are not written down. */
function signatures(symbols, expected) {
  const methods = symbols.flatMap((owner) => (owner.methods ?? []).map((it) => ({ ...it, name: `${owner.name}.${it.name}` })));
  return methods.map(({ name, parameters, returnType }, index) => {
    const written = expected[index];
    const types = parameters.map((it, position) => [it.name, written?.parameters[position]?.[1] && it.type]);
    return JSON.stringify({ name, parameters: types, returnType: written?.returnType && returnType });
  });
}
