// What the TypeScript compiler says of a project, through ts-morph.
import { join } from "node:path";
import { Node, Project, SyntaxKind, ts } from "ts-morph";

const DECISIONS = new Set([
  SyntaxKind.IfStatement,
  SyntaxKind.ConditionalExpression,
  SyntaxKind.CaseClause,
  SyntaxKind.ForStatement,
  SyntaxKind.ForInStatement,
  SyntaxKind.ForOfStatement,
  SyntaxKind.WhileStatement,
  SyntaxKind.DoStatement,
  SyntaxKind.CatchClause,
]);
const SHORT_CIRCUITS = new Set(["&&", "||", "??"]);

export function openProject(folder) {
  return new Project({ tsConfigFilePath: join(folder, "tsconfig.json") });
}

/** For each file of the project, the facts that the tools must agree with. */
export function compilerFacts(folder) {
  const project = openProject(folder);
  const files = project.getSourceFiles();
  const own = new Set(files.map((file) => file.getFilePath()));
  const uses = (declarations) => referencesTo(declarations).filter((place) => own.has(place.split(":")[0]));
  const ask = (groups) => [...groups].map(([name, declarations]) => ({ name, references: uses(declarations) }));
  return files.map((file) => ({
    path: file.getFilePath(),
    exported: ask(exportedSymbols(file)),
    methods: ask(groupByName(methods(file))),
    symbols: declarations(file).map(([kind, node]) => `${kind} ${nameOf(node)} ${node.getStartLineNumber()}`),
    signatures: signatures(file),
    imports: file.getImportDeclarations().map(describeImport),
    exports: exports(file),
    complexity: functions(file).map(([name, node]) => `${name} ${complexity(node)}`),
  }));
}

/** Each reference as `path:line:column`, without declarations and comments. */
export function referencesTo(declarations) {
  const entries = declarations.flatMap((node) => node.findReferences()).flatMap((symbol) => symbol.getReferences());
  const uses = entries.filter((entry) => isUse(entry, Node.isMethodDeclaration(declarations[0])));
  const places = uses.map((entry) => place(entry.getSourceFile(), entry.getTextSpan().getStart()));
  return [...new Set([...places, ...importsOfImplicitExport(declarations[0])])];
}

function place(file, offset) {
  const { line, character } = file.compilerNode.getLineAndCharacterOfPosition(offset);
  return `${file.getFilePath()}:${line + 1}:${character + 1}`;
}

/**
 * A `.d.ts` file exports what has no `export` too. Find-references does not follow imports of such a name, so this asks
 * the type checker what each identifier of that name means.
 */
function importsOfImplicitExport(declaration) {
  const home = declaration.getSourceFile();
  if (!home.isDeclarationFile() || declaration.hasExportKeyword?.() !== false) return [];
  const others = declaration.getProject().getSourceFiles().filter((file) => file !== home);
  const means = (node) => node.getText() === declaration.getName() && node.getSymbol()?.getAliasedSymbol() === declaration.getSymbol();
  const named = others.filter((file) => file.getFullText().includes(declaration.getName()));
  const nodes = named.flatMap((file) => file.getDescendantsOfKind(SyntaxKind.Identifier).filter(means));
  return nodes.filter((node) => !node.getFirstAncestor(Node.isJSDoc)).map((node) => place(node.getSourceFile(), node.getStart()));
}

function isUse(entry, isMethod) {
  // ts-morph's own `getNode` sometimes gives the list that an identifier starts.
  const node = ts.getTouchingPropertyName(entry.getSourceFile().compilerNode, entry.getTextSpan().getStart());
  const { parent } = node;
  if (ts.findAncestor(node, ts.isJSDoc)) return false;
  // The compiler also lists `this` in a static method as a reference to the class, and the keyword of `export default`.
  if (!ts.isMemberName(node) && !ts.isStringLiteralLike(node)) return false;
  if (parent.name !== node) return true;
  const isAlias = ts.isImportOrExportSpecifier(parent) || ts.isImportClause(parent) || ts.isNamespaceImport(parent);
  if (isAlias || ts.isImportEqualsDeclaration(parent)) return true;
  // `{ name }` reads a variable, and declares a member.
  if (ts.isShorthandPropertyAssignment(parent)) return !isMethod;
  return ts.isPropertyAccessExpression(parent) || ts.isBindingElement(parent) && !entry.isDefinition();
}

function nameOf(node) {
  return node.getName() ?? "<anonymous>";
}

function unquoted(name) {
  return name.replace(/^["']|["']$/g, "");
}

function groupByName(entries) {
  const groups = new Map();
  for (const [name, node] of entries) groups.set(name, [...(groups.get(name) ?? []), node]);
  return groups;
}

function declarations(file) {
  const bindings = (node) =>
    Node.isIdentifier(node.getNameNode())
      ? [node]
      : node.getNameNode().getElements().filter(Node.isBindingElement).flatMap(bindings);
  const byKind = {
    function: file.getFunctions(),
    class: file.getClasses(),
    variable: file.getVariableDeclarations().flatMap(bindings),
    interface: file.getInterfaces(),
    type: file.getTypeAliases(),
    enum: file.getEnums(),
    namespace: file.getModules().filter((node) => node.getName() !== "global"),
  };
  return Object.entries(byKind).flatMap(([kind, nodes]) => nodes.map((node) => [kind, node]));
}

function exportedSymbols(file) {
  const exported = new Set([...file.getExportedDeclarations().values()].flat());
  const named = declarations(file).filter(([, node]) => exported.has(node) && node.getName());
  return groupByName(named.map(([, node]) => [node.getName(), node]));
}

function methods(file) {
  const classes = file.getClasses().filter((node) => node.getName());
  return classes.flatMap((owner) => owner.getMethods().map((node) => [`${owner.getName()}.${unquoted(node.getName())}`, node]));
}

/** The parameters of each public method, and the return type where one is written. */
function signatures(file) {
  const isPublic = ([, node]) => node.getScope() === "public" && !node.getName().startsWith("#");
  return methods(file)
    .filter(isPublic)
    .map(([name, node]) => ({
      name,
      parameters: node.getParameters().map((it) => [it.getName(), it.getTypeNode()?.getText()]),
      returnType: node.getReturnTypeNode()?.getText(),
    }));
}

function describeImport(node) {
  const names = [...node.getNamedImports().map((it) => it.getName()), node.getDefaultImport()?.getText()];
  const imported = [...names, node.getNamespaceImport()?.getText()].filter(Boolean);
  return `${node.getModuleSpecifierValue()} ${imported}`;
}

function exports(file) {
  const hasKeyword = (node) => (node.getFirstAncestorByKind(SyntaxKind.VariableStatement) ?? node).hasExportKeyword();
  const declared = declarations(file).filter(([, node]) => hasKeyword(node));
  const listed = file.getExportDeclarations().flatMap((node) => {
    const star = node.getNamespaceExport()?.getName() ?? "*";
    return node.isNamespaceExport() && node.hasModuleSpecifier() ? [star] : node.getNamedExports().map(nameOf);
  });
  const assigned = file.getExportAssignments().map((node) => node.getExpressionIfKind(SyntaxKind.Identifier));
  return [
    ...declared.map(([kind, node]) => `${kind} ${nameOf(node)}`),
    ...[...listed, ...assigned.map((node) => node?.getText() ?? "default")].map((name) => `export ${name}`),
  ];
}

function functions(file) {
  const unwrap = (node) => (Node.isAsExpression(node) || Node.isParenthesizedExpression(node) ? unwrap(node.getExpression()) : node);
  const held = file.getVariableDeclarations().map((node) => [node.getName(), unwrap(node.getInitializer())]);
  return [
    ...file.getFunctions().map((node) => [node.getName() ?? "default", node]),
    ...held.filter(([, node]) => Node.isArrowFunction(node) || Node.isFunctionExpression(node)),
    ...methods(file),
  ];
}

function complexity(node) {
  const isDecision = (it) =>
    DECISIONS.has(it.getKind()) || (Node.isBinaryExpression(it) && SHORT_CIRCUITS.has(it.getOperatorToken().getText()));
  return 1 + node.forEachDescendantAsArray().filter(isDecision).length;
}
