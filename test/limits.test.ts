import { scratch } from "./helpers/files";
import { cliInProcess } from "./helpers/in-process";
import { oversizedCases } from "./helpers/oversized.js";
import { expectRefusal } from "./helpers/runs";

test.each(Object.entries(oversizedCases(scratch())))(
  "the limit on %s gives one message",
  async (_, [flags, message]) => {
    expectRefusal(await cliInProcess(await flags()), message);
  },
);
