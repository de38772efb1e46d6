// @quick
import { scratch } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { expectRefusal } from "../helpers/runs";
import { oversizedCases } from "../programs/oversized.js";

test.each(Object.entries(oversizedCases(scratch())))(
  "the limit on %s gives one message",
  async (_, [flags, message]) => {
    expectRefusal(await cliInProcess(await flags()), message);
  },
);
