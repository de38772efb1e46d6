// Compares our tokenizer with the cases that scripts/reference/fixtures/make_token_cases.py wrote for a checkpoint.
//
//   node scripts/check-tokenizer.js MODEL CASES_FILE
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { TextTokenizer } from "../dist/grounding/tokenizer.js";

const [model = "", casesFile = ""] = process.argv.slice(2);
const tokenizer = new TextTokenizer(JSON.parse(readFileSync(join(model, "tokenizer.json"), "utf8")));
/** @type {{ encode?: string, decode?: string, ids: number[] }[]} */
const cases = JSON.parse(readFileSync(casesFile, "utf8"));
const differing = cases.filter(({ encode, decode, ids }) =>
  encode === undefined ? tokenizer.decode(ids) !== decode : !isDeepStrictEqual(tokenizer.encodeText(encode), ids),
);
for (const item of differing.slice(0, 20)) console.log(JSON.stringify(item));
console.log(`${cases.length - differing.length} of ${cases.length} cases agree`);
process.exitCode = differing.length > 0 ? 1 : 0;
