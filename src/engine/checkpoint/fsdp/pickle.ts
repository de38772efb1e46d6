/** Reads a pickle of protocol 2 as data. Where Python would call what a name stands for, this only notes the call. */
import { LIMITS } from "../../../support/limits.js";
import { printable } from "../../../support/text.js";

export type Value = null | boolean | number | string | PyObject;

const NOTHING: readonly Value[] = [];

export class PyObject {
  /** These were added to it: a list's items, or a dict's keys and values in turn. */
  items: Value[] | undefined = undefined;
  state: Value = null;
  depth = 1;

  constructor(
    /** "tuple", "list", "dict", "name", "persistent id", or the name that would have been called. */
    readonly type: string,
    /** A tuple's items, a call's arguments, or a name's text. */
    readonly args: readonly Value[] = NOTHING,
  ) {}
}

/** The pickle refers to a name that is not on the caller's list. */
export class ForeignName extends Error {
  constructor(readonly foreign: string) {
    super(`its pickle refers to ${printable(foreign.slice(0, 200))}`);
  }
}

const damaged = (fault: string): Error => new Error(`its pickle ${fault}`);

/**
 * Marks each place in the memo that a byte which looks like LONG_BINGET points to, and those that BINGET can. Python
 * puts every object there and fetches few. Keeping them all would leave most of the time to the garbage collector.
 */
function recalledPlaces(bytes: Buffer): Uint8Array {
  const places = new Uint8Array(Math.max(256, bytes.length)).fill(1, 0, 256);
  for (let at = 0, end = bytes.length - 4; at < end; at++) {
    const place = bytes[at] === 0x6a ? bytes.readInt32LE(at + 1) : -1;
    if (place >= 0 && place < end) places[place] = 1;
  }
  return places;
}

class Unpickler {
  private at = 0;
  private objects = 0;
  private readonly stack: Value[] = [];
  private readonly marks: number[] = [];
  private readonly memo = new Map<number, Value>();
  private readonly recalled: Uint8Array;

  constructor(
    private readonly bytes: Buffer,
    private readonly names: ReadonlySet<string>,
    private readonly takeEntries: (keysAndValues: Value[]) => void,
  ) {
    this.recalled = recalledPlaces(bytes);
  }

  read(): Value {
    const { bytes, stack } = this;
    for (;;) {
      const opcode = bytes[this.skip(1)] as number;
      if (opcode === 0x2e) return this.pop(); // STOP
      const value = this.run(opcode);
      if (value !== undefined && stack.push(value) > LIMITS.pickleObjects) throw this.tooMany();
    }
  }

  /** Returns what the opcode leaves on the stack, if anything. The comments give the names in Python's pickletools. */
  private run(opcode: number): Value | undefined {
    const { bytes } = this;
    switch (opcode) {
      case 0x71: // BINPUT
        return this.remember(bytes[this.skip(1)] as number);
      case 0x72: // LONG_BINPUT
        return this.remember(bytes.readUInt32LE(this.skip(4)));
      case 0x68: // BINGET
        return this.recall(bytes[this.skip(1)] as number);
      case 0x6a: // LONG_BINGET
        return this.recall(bytes.readUInt32LE(this.skip(4)));
      case 0x4b: // BININT1
        return bytes[this.skip(1)];
      case 0x4d: // BININT2
        return bytes.readUInt16LE(this.skip(2));
      case 0x4a: // BININT
        return bytes.readInt32LE(this.skip(4));
      case 0x8a: // LONG1
        return this.long(bytes[this.skip(1)] as number);
      case 0x47: // BINFLOAT
        return bytes.readDoubleBE(this.skip(8));
      case 0x58: // BINUNICODE
        return bytes.toString("utf8", this.skip(bytes.readUInt32LE(this.skip(4))), this.at);
      case 0x4e: // NONE
        return null;
      case 0x88: // NEWTRUE
      case 0x89: // NEWFALSE
        return opcode === 0x88;
      case 0x28: // MARK
        if (this.marks.push(this.stack.length) > LIMITS.nesting) throw this.tooDeep();
        return undefined;
      case 0x29: // EMPTY_TUPLE
        return this.make("tuple");
      case 0x85: // TUPLE1
      case 0x86: // TUPLE2
      case 0x87: // TUPLE3
        return this.make("tuple", this.popMany(opcode - 0x84));
      case 0x74: // TUPLE
        return this.make("tuple", this.popToMark());
      case 0x5d: // EMPTY_LIST
        return this.make("list");
      case 0x7d: // EMPTY_DICT
        return this.make("dict");
      case 0x61: // APPEND
        return this.add(this.popMany(1));
      case 0x73: // SETITEM
        return this.add(this.popMany(2));
      case 0x65: // APPENDS
      case 0x75: // SETITEMS
        return this.add(this.popToMark());
      case 0x63: // GLOBAL
        return this.name();
      case 0x52: // REDUCE
      case 0x81: // NEWOBJ
        return this.call();
      case 0x62: // BUILD
        return this.build();
      case 0x51: // BINPERSID
        return this.make("persistent id", this.popMany(1));
      case 0x80: // PROTO
        if (bytes[this.skip(1)] === 2) return undefined;
        throw damaged(`has protocol ${bytes[this.at - 1]}, where torch.save writes 2`);
      default:
        throw damaged(`has the unknown opcode 0x${opcode.toString(16)} at byte ${this.at - 1}`);
    }
  }

  /** Passes over `length` bytes, and says where they began. */
  private skip(length: number): number {
    if (this.at + length > this.bytes.length) throw damaged("is cut off");
    this.at += length;
    return this.at - length;
  }

  /** A value beyond 2^53 is rounded, but only hashes lie there. */
  private long(length: number): number {
    const start = this.skip(length);
    let value = length === 0 ? 0 : this.bytes.readInt8(this.at - 1);
    for (let at = this.at - 2; at >= start; at--) value = value * 256 + (this.bytes[at] as number);
    return value;
  }

  private line(): string {
    const end = this.bytes.indexOf(0x0a, this.at);
    if (end < 0) throw damaged("is cut off");
    return this.bytes.toString("utf8", this.skip(end + 1 - this.at), end);
  }

  private name(): PyObject {
    const name = `${this.line()}.${this.line()}`;
    if (!this.names.has(name)) throw new ForeignName(name);
    return this.make("name", [name]);
  }

  private call(): PyObject {
    const args = this.popObject();
    const callee = this.popObject();
    if (args.type !== "tuple" || callee.type !== "name") throw this.malformed();
    const call = this.make(callee.args[0] as string, args.args, NOTHING);
    call.depth = args.depth;
    return call;
  }

  private build(): PyObject {
    const state = this.pop();
    const target = this.popObject();
    target.state = state;
    return this.deepen(target, [state]);
  }

  private add(items: Value[]): PyObject {
    const target = this.popObject();
    this.count(items.length);
    if (this.stack.length === 0 && target.type !== "list") this.takeEntries(items);
    else if (target.items) for (const item of items) target.items.push(item);
    else target.items = items;
    return this.deepen(target, items);
  }

  private make(type: string, args = NOTHING, within = args): PyObject {
    this.count(1);
    return this.deepen(new PyObject(type, args), within);
  }

  private deepen(object: PyObject, within: readonly Value[]): PyObject {
    for (const value of within) if (value instanceof PyObject) object.depth = Math.max(object.depth, value.depth + 1);
    if (object.depth > LIMITS.nesting) throw this.tooDeep();
    return object;
  }

  private count(objects: number): void {
    this.objects += objects;
    if (this.objects > LIMITS.pickleObjects) throw this.tooMany();
  }

  private remember(index: number): undefined {
    if (index >= this.recalled.length || this.stack.length === 0) throw this.malformed();
    if (!this.recalled[index]) return;
    this.count(1);
    this.memo.set(index, this.stack.at(-1) as Value);
  }

  private recall(index: number): Value {
    const value = this.memo.get(index);
    if (value === undefined) throw this.malformed();
    return value;
  }

  private pop(): Value {
    if (this.stack.length <= (this.marks.at(-1) ?? 0)) throw this.malformed();
    return this.stack.pop() as Value;
  }

  private popObject(): PyObject {
    const value = this.pop();
    if (value instanceof PyObject) return value;
    throw this.malformed();
  }

  private popMany(count: number): Value[] {
    const values = new Array<Value>(count);
    for (let index = count - 1; index >= 0; index--) values[index] = this.pop();
    return values;
  }

  private popToMark(): Value[] {
    const mark = this.marks.pop();
    if (mark === undefined) throw this.malformed();
    return this.popMany(this.stack.length - mark);
  }

  private malformed(): Error {
    return damaged(`is damaged before byte ${this.at}`);
  }

  private tooDeep(): Error {
    return damaged(`is nested over the limit of ${LIMITS.nesting} levels`);
  }

  private tooMany(): Error {
    return damaged(`is over the limit of ${LIMITS.pickleObjects} objects`);
  }
}

/**
 * Hands over the entries of the outermost dict as they come, a batch at a time, and keeps none of them. Returns the
 * outermost value. Throws `ForeignName` at the first name that is not among `names`.
 */
export function unpickleDict(bytes: Buffer, names: ReadonlySet<string>, take: (keysAndValues: Value[]) => void): Value {
  return new Unpickler(bytes, names, take).read();
}
