// The built-in types through which a project's own types flow. A member that is left out has an unknown type.

type Partial<T> = T;
type Required<T> = T;
type Readonly<T> = T;
type NonNullable<T> = T;
type NoInfer<T> = T;
type Pick<T, K> = T;
type Omit<T, K> = T;
type Exclude<T, U> = T extends U ? never : T;
type Extract<T, U> = T extends U ? T : never;
type Record<K, V> = { [key: string]: V };
type ReturnType<F> = F extends () => infer R ? R : never;
type Parameters<F> = F extends (...parameters: infer P) => any ? P : never;
type ConstructorParameters<C> = C extends new (...parameters: infer P) => any ? P : never;
type InstanceType<C> = C extends new () => infer I ? I : never;
type Awaited<T> = intrinsic;

interface Iterable<T> {
  [Symbol.iterator](): Iterator<T>;
}
interface Iterator<T> {
  next(): IteratorResult<T>;
}
interface IteratorResult<T> {
  value: T;
}
interface IterableIterator<T> extends Iterator<T>, Iterable<T> {
  map<U>(change: (value: T) => U): IterableIterator<U>;
  filter(test: (value: T) => unknown): IterableIterator<T>;
  find(test: (value: T) => unknown): T;
  forEach(visit: (value: T) => void): void;
  toArray(): T[];
}
interface Generator<T> extends IterableIterator<T> {}
type IteratorObject<T> = IterableIterator<T>;
type ArrayIterator<T> = IterableIterator<T>;
type MapIterator<T> = IterableIterator<T>;
type SetIterator<T> = IterableIterator<T>;
interface AsyncIterable<T> extends Iterable<T> {
  [Symbol.asyncIterator](): AsyncIterator<T>;
}
interface AsyncIterator<T> {
  next(): Promise<IteratorResult<T>>;
}
interface AsyncIterableIterator<T> extends AsyncIterator<T>, AsyncIterable<T> {}
interface AsyncGenerator<T> extends AsyncIterableIterator<T> {}

interface ArrayLike<T> extends Iterable<T> {
  [index: number]: T;
}
type Visitor<T, R = unknown> = (value: T, index: number, array: T[]) => R;
type ReadonlyArray<T> = T[];
interface Array<T> extends ArrayLike<T> {
  length: number;
  at(index: number): T;
  pop(): T;
  shift(): T;
  push(...items: T[]): number;
  unshift(...items: T[]): number;
  join(separator?: string): string;
  concat(...items: unknown[]): T[];
  slice(start?: number, end?: number): T[];
  splice(start: number, count?: number, ...items: T[]): T[];
  fill(value: T, start?: number, end?: number): T[];
  toSpliced(start: number, count?: number, ...items: T[]): T[];
  with(index: number, value: T): T[];
  reverse(): T[];
  toReversed(): T[];
  sort(compare?: (a: T, b: T) => number): T[];
  toSorted(compare?: (a: T, b: T) => number): T[];
  forEach(visit: Visitor<T>): void;
  some(test: Visitor<T>): boolean;
  every(test: Visitor<T>): boolean;
  filter<S = T>(test: (value: T, index: number, array: T[]) => value is S): S[];
  find<S = T>(test: (value: T, index: number, array: T[]) => value is S): S;
  findLast(test: Visitor<T>): T;
  findIndex(test: Visitor<T>): number;
  findLastIndex(test: Visitor<T>): number;
  map<U>(change: Visitor<T, U>): U[];
  flatMap<U>(change: Visitor<T, U | U[]>): U[];
  flat(): (T extends (infer U)[] ? U : T)[];
  reduce<U = T>(step: (total: U, value: T, index: number) => U, initial?: U): U;
  reduceRight<U = T>(step: (total: U, value: T, index: number) => U, initial?: U): U;
  values(): IterableIterator<T>;
  entries(): IterableIterator<[number, T]>;
}
declare var Array: {
  <T>(...items: unknown[]): T[];
  new <T>(...items: unknown[]): T[];
  isArray(value: unknown): value is unknown[];
  of<T>(...items: T[]): T[];
  fromAsync<T>(items: Iterable<T>): Promise<Awaited<T>[]>;
  from<T>(items: Iterable<T>): T[];
  from<T, U>(items: Iterable<T>, change: (value: T, index: number) => U): U[];
};

type ReadonlyMap<K, V> = Map<K, V>;
declare class Map<K, V> {
  constructor(entries?: Iterable<[K, V]>);
  static groupBy<K, T>(items: Iterable<T>, key: (item: T) => K): Map<K, T[]>;
  get(key: K): V;
  set(key: K, value: V): this;
  has(key: K): boolean;
  delete(key: K): boolean;
  clear(): void;
  forEach(visit: (value: V, key: K) => void): void;
  keys(): IterableIterator<K>;
  values(): IterableIterator<V>;
  entries(): IterableIterator<[K, V]>;
}
interface Map<K, V> extends Iterable<[K, V]> {}

type ReadonlySet<T> = Set<T>;
declare class Set<T> {
  constructor(items?: Iterable<T>);
  add(value: T): this;
  has(value: T): boolean;
  delete(value: T): boolean;
  clear(): void;
  union(other: Set<T>): Set<T>;
  intersection(other: unknown): Set<T>;
  difference(other: unknown): Set<T>;
  symmetricDifference(other: Set<T>): Set<T>;
  isSubsetOf(other: unknown): boolean;
  isSupersetOf(other: unknown): boolean;
  isDisjointFrom(other: unknown): boolean;
  forEach(visit: (value: T, key: T) => void): void;
  keys(): IterableIterator<T>;
  values(): IterableIterator<T>;
  entries(): IterableIterator<[T, T]>;
}
interface Set<T> extends Iterable<T> {}

declare class WeakMap<K, V> {
  get(key: K): V;
  set(key: K, value: V): this;
}
declare class WeakSet<T> {}
declare class WeakRef<T> {
  constructor(target: T);
  deref(): T;
}
declare var Proxy: new <T>(target: T, handler: unknown) => T;

interface PromiseLike<T> {
  then<U>(fulfilled?: (value: T) => U, rejected?: unknown): Promise<Awaited<U>>;
}
interface Promise<T> extends PromiseLike<T> {
  catch(rejected?: unknown): Promise<T>;
  finally(settled?: unknown): Promise<T>;
}
declare var Promise: {
  new <T>(start: (resolve: (value: T) => void) => void): Promise<T>;
  resolve<T>(value?: T): Promise<Awaited<T>>;
  race<T>(values: Iterable<T>): Promise<Awaited<T>>;
  any<T>(values: Iterable<T>): Promise<Awaited<T>>;
  allSettled<T>(values: T): Promise<{ [K in keyof T]: { value: Awaited<T[K]> } }>;
  withResolvers<T>(): { promise: Promise<T>; resolve(value: T): void };
  all<T>(values: T): Promise<{ [K in keyof T]: Awaited<T[K]> }>;
};

interface Object {
  toString(): string;
  valueOf(): unknown;
}
declare var Object: {
  prototype: Object;
  keys(object: unknown): string[];
  values<T>(object: T): T[string][];
  entries<T>(object: T): [string, T[string]][];
  fromEntries<V>(entries: Iterable<[unknown, V]>): Record<string, V>;
  assign<T, U>(target: T, source: U, ...more: unknown[]): T & U;
  groupBy<T>(items: Iterable<T>, key: (item: T) => unknown): Record<string, T[]>;
  freeze<T>(object: T): T;
  seal<T>(object: T): T;
};
declare function structuredClone<T>(value: T): T;

declare class ReadableStream<T> {
  cancel(reason?: unknown): Promise<void>;
  getReader(): ReadableStreamDefaultReader<T>;
}
interface ReadableStream<T> extends AsyncIterable<T> {}
interface ReadableStreamDefaultReader<T> {
  cancel(reason?: unknown): Promise<void>;
  read(): Promise<IteratorResult<T>>;
}

declare class EventTarget {
  addEventListener(type: string, listener: unknown, options?: unknown): void;
  removeEventListener(type: string, listener: unknown, options?: unknown): void;
  dispatchEvent(event: unknown): boolean;
}
