import { COMMAND_NAMES, COMMANDS, commandFlags } from "../catalog.js";

/** The script holds every word, so that a Tab starts no Node process. */
export async function run(): Promise<number> {
  const cases = COMMAND_NAMES.flatMap((command) => {
    const flags = commandFlags(COMMANDS[command]);
    const values = flags.flatMap(({ name, choices }) =>
      choices ? `    "${command} --${name} "*) words="${choices.join(" ")}" ;;` : [],
    );
    const names = flags.map(({ name }) => `--${name}`).join(" ");
    return [...values, `    "${command} "*" -") words="--help --help-all ${names}" ;;`];
  });
  console.log(`# In ~/.bashrc or ~/.zshrc: source <(gelato-eval completion)
[ -n "\${ZSH_VERSION-}" ] && autoload -U +X compinit bashcompinit && compinit && bashcompinit
_gelato_eval_completions() {
  local word="\${COMP_WORDS[COMP_CWORD]}" command=run words=
  case "\${COMP_WORDS[1]}" in ${COMMAND_NAMES.join("|")}) command="\${COMP_WORDS[1]}" ;; esac
  [ "$COMP_CWORD" = 1 ] && words="${COMMAND_NAMES.join(" ")}"
  case "$command \${COMP_WORDS[COMP_CWORD-1]} \${word:0:1}" in
${cases.join("\n")}
  esac
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}
complete -o default -F _gelato_eval_completions gelato-eval`);
  return 0;
}
