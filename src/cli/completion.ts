import { type Command, flagsOf } from "./flags.js";

/** A fixed script, unlike yargs' own, which starts Node at each Tab and knows nothing of a default command's flags. */
function scriptFor(commands: readonly Command[]): string {
  const nameOf = ({ usage }: Command): string => [usage].flat().join(" ").replace(/ .*/, "");
  const names = commands.map(nameOf);
  const cases = commands.flatMap((command) => {
    const flags = [...flagsOf(command)];
    const values = flags.flatMap(([name, { choices, offered = choices }]) =>
      offered ? `    "${nameOf(command)} --${name} "*) words="${offered.join(" ")}" ;;` : [],
    );
    return [...values, `    "${nameOf(command)} "*" -") words="${flags.map(([name]) => `--${name}`).join(" ")}" ;;`];
  });
  return `# In ~/.bashrc or ~/.zshrc: source <(gelato-eval completion)
[ -n "\${ZSH_VERSION-}" ] && autoload -U +X compinit bashcompinit && compinit && bashcompinit
_gelato_eval_completions() {
  local word="\${COMP_WORDS[COMP_CWORD]}" command=run words=
  case "\${COMP_WORDS[1]}" in ${names.join("|")}) command="\${COMP_WORDS[1]}" ;; esac
  [ "$COMP_CWORD" = 1 ] && words="${names.join(" ")}"
  case "$command \${COMP_WORDS[COMP_CWORD-1]} \${word:0:1}" in
${cases.join("\n")}
  esac
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}
complete -o default -F _gelato_eval_completions gelato-eval`;
}

export function completionOf(commands: readonly Command[]): Command {
  const completion: Command = {
    usage: "completion",
    summary: "Print a script that completes commands and flags in bash or zsh",
    async run() {
      console.log(scriptFor([...commands, completion]));
      return 0;
    },
  };
  return completion;
}
