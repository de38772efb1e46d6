import { scratch } from "./helpers/files";
import { oversizedCases } from "./helpers/oversized.js";
import { cli, expectRefusal } from "./helpers/runs";

test.each(Object.entries(oversizedCases(scratch())))(
  "the limit on %s gives one message",
  async (_, [flags, message]) => {
    expectRefusal(await cli(await flags()), message);
  },
);
