/** Salesforce's GTA1-7B and 32B share their names with HelloKKMe's first release, whose 7B it calls GTA1-7B-2507. */
export const LATER_GTA1 = /salesforce[/_-]+GTA1-\d+B(?!-2507)/i;

/** What decides which figure a run may be set beside. */
export interface Attempt {
  model: string;
  /** Some published logs name their model only there. */
  logName: string;
  step: number | null;
  benchmark: string;
  promptMode: unknown;
  /** Samples whose target is absent were asked. */
  withRefusal: boolean;
}

/** Official accuracy in percent, by benchmark. */
type Figures = Record<string, number>;

interface PublishedModel {
  source: string;
  name: RegExp;
  /** Tells other models that bear the name. */
  isOther?(attempt: Attempt): boolean;
  /** The training step that was released, where its path may tell. */
  step?: number;
  figures: Figures;
  withRefusal?: Figures;
}

const PUBLISHED: readonly PublishedModel[] = [
  {
    source: "the Gelato team",
    name: /gelato-30b/i,
    step: 84,
    figures: { "screenspot-pro": 63.88, "osworld-g": 67.2, "osworld-g-refined": 73.4 },
    withRefusal: { "osworld-g": 69.15, "osworld-g-refined": 74.65 },
  },
  {
    source: "the Gelato team",
    name: /gelato-ui-?tars|ui-?tars-7b-gelato/i,
    step: 255,
    figures: { "osworld-g": 59.04, "osworld-g-refined": 68.09 },
  },
  {
    source: "GTA1's own report, for GTA1-7B-2507",
    name: /gta1-7b/i,
    // A folder called GTA1-7B may hold either release, but only the first takes this prompt.
    isOther: ({ model, logName, promptMode }) =>
      LATER_GTA1.test(model) || (promptMode !== "gta1" && !/hellokkme|7b-2507/i.test(`${model} ${logName}`)),
    figures: { "screenspot-pro": 50.1, "osworld-g": 55.1, "osworld-g-refined": 67.7 },
  },
];

/** The accuracy, as a share, that was published for this model under this protocol. */
export function publishedFigure(attempt: Attempt): { source: string; accuracy: number } | undefined {
  const { model, logName, step, benchmark, promptMode, withRefusal } = attempt;
  // Inviting refusals where none is right can only lose hits.
  if (promptMode === "gelato-refusal" && !withRefusal) return undefined;
  const known = PUBLISHED.find(
    (one) => one.name.test(`${model} ${logName}`) && !one.isOther?.(attempt) && (step === null || step === one.step),
  );
  const figure = (withRefusal ? known?.withRefusal : known?.figures)?.[benchmark];
  return known && figure ? { source: known.source, accuracy: figure / 100 } : undefined;
}
