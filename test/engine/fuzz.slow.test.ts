import { join } from "node:path";
import { globSync } from "tinyglobby";
import { ROOT, scratch } from "../helpers/files";
import { start } from "../helpers/runs";

const { CXX = "c++", GELATO_SEED = "6", GELATO_FUZZ_ROUNDS = "3000" } = process.env;

test("the resize and the scheduler survive random input under the address sanitizer", async () => {
  const program = join(scratch(), "fuzz");
  const sources = globSync(["test/fuzz/*.cpp", "native/{image,scheduler}/*.cpp"]);
  const flags =
    "-std=c++20 -O1 -g1 -fno-strict-aliasing -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS -Inative";
  expect(await start(CXX, [...flags.split(" "), ...sources, "-o", program], { cwd: ROOT }).ended).toMatchObject({
    status: 0,
  });
  expect(await start(program, [GELATO_SEED, GELATO_FUZZ_ROUNDS]).ended).toMatchObject({
    status: 0,
    stderr: "",
    stdout: expect.stringMatching(/^\d{4,} images, \d{4,} answers/),
  });
}, 3_600_000);
