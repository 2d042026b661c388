/** Finds the zod schema that a type was inferred from. Its bounds and defaults are not in the type. */

import path from "node:path";
import ts from "typescript";

/** A constant at the top of one of the project's files. */
export interface ValidatorSource {
  file: string;
  name: string;
}

/** A type written as `z.infer<typeof X>`, and what `X` takes. */
export interface Inferred extends ValidatorSource {
  input: ts.Type;
  /** Whether it is written as `z.input<typeof X>`, or as another library says that. */
  isInput: boolean;
}

/** A mistake in the plugin's source. */
export class SourceError extends Error {}

/** `file:line`, as an editor takes it. */
export function placeOf(node: ts.Node): string {
  const file = node.getSourceFile();
  return `${path.relative(".", file.fileName)}:${file.getLineAndCharacterOfPosition(node.getStart()).line + 1}`;
}

/** The type that an alias, or an interface that only extends another, stands for. */
export function unaliased(checker: ts.TypeChecker, node: ts.Node): ts.Node {
  if (ts.isParenthesizedTypeNode(node)) return unaliased(checker, node.type);
  const declaration = isReference(node) && !node.typeArguments ? declarationOf(checker, nameOf(node)) : undefined;
  if (declaration && ts.isTypeAliasDeclaration(declaration)) return unaliased(checker, declaration.type);
  const parents = declaration && ts.isInterfaceDeclaration(declaration) && declaration.members.length === 0;
  const [only, second] = (parents && declaration.heritageClauses?.[0]?.types) || [];
  return only && !second ? unaliased(checker, only) : node;
}

export function inferredFrom(checker: ts.TypeChecker, node: ts.Node): Inferred | undefined {
  const [query, second] = (isReference(node) && node.typeArguments) || [];
  const input = query && !second && ts.isTypeQueryNode(query) && inputOf(checker, checker.getTypeFromTypeNode(query));
  if (!input) return undefined;
  const declaration = declarationOf(checker, query.exprName);
  const file = declaration?.getSourceFile();
  if (
    !declaration ||
    !ts.isVariableDeclaration(declaration) ||
    declaration.parent.parent.parent !== file ||
    file.isDeclarationFile
  ) {
    throw new SourceError(`${placeOf(query)}: make this schema a \`const\` at the top of one of the project's files.`);
  }
  return {
    file: file.fileName,
    name: declaration.name.getText(),
    input,
    isInput: /input$|\binferIn$/i.test(nameOf(node as ts.TypeReferenceNode).getText()),
  };
}

/** Fails if a type is made from an inferred one in a way that loses its validator, as `Partial<Options>` does. */
export function refuseHiddenValidator(checker: ts.TypeChecker, node: ts.Node, seen = new Set<ts.Node>()): void {
  // An object's members are looked at one by one, as its schema is made.
  if (seen.has(node) || ts.isTypeElement(node) || node.getSourceFile().isDeclarationFile) return;
  seen.add(node);
  if (ts.isTypeQueryNode(node) && inputOf(checker, checker.getTypeFromTypeNode(node))) {
    throw new SourceError(
      `${placeOf(node)}: the bounds and defaults of \`${node.exprName.getText()}\` would be lost, since another type is made ` +
        "from its own. Make that with the library too, as with `.partial()` or `.extend()`, and infer its type.",
    );
  }
  const declaration = isReference(node) ? declarationOf(checker, nameOf(node)) : undefined;
  if (declaration) refuseHiddenValidator(checker, declaration, seen);
  node.forEachChild((child) => refuseHiddenValidator(checker, child, seen));
}

/** What a validator takes, if this is the type of one. */
function inputOf(checker: ts.TypeChecker, validator: ts.Type): ts.Type | undefined {
  const property = (type: ts.Type | undefined, name: string) => {
    const symbol = type?.getNonNullableType().getProperty(name);
    return symbol && checker.getTypeOfSymbol(symbol);
  };
  return property(property(property(validator, "~standard"), "types"), "input");
}

function isReference(node: ts.Node): node is ts.TypeReferenceNode | ts.ExpressionWithTypeArguments {
  return ts.isTypeReferenceNode(node) || ts.isExpressionWithTypeArguments(node);
}

function nameOf(node: ts.TypeReferenceNode | ts.ExpressionWithTypeArguments): ts.Node {
  return ts.isTypeReferenceNode(node) ? node.typeName : node.expression;
}

/** A constant and a type may share a name. Only `typeof` means the constant. */
function declarationOf(checker: ts.TypeChecker, name: ts.Node): ts.Declaration | undefined {
  const found = checker.getSymbolAtLocation(name);
  const symbol = found && found.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(found) : found;
  if (ts.isTypeQueryNode(name.parent)) return symbol?.valueDeclaration;
  return symbol?.declarations?.find((one) => ts.isTypeAliasDeclaration(one) || ts.isInterfaceDeclaration(one));
}
