// Whatever a test file has started ends with it, even if a test timed out.
import { family, signal } from "./processes";

const { env, members } = family("GELATO_TEST_FILE");
Object.assign(process.env, env);

afterAll(() => {
  for (const pid of members()) signal(pid, "SIGKILL");
});
