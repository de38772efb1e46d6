interface PublishedModel {
  source: string;
  name: RegExp;
  /** The training step that was released, where its path may tell. */
  step?: number;
  /** Official accuracy, in percent. */
  figures: Record<string, number>;
}

const PUBLISHED: readonly PublishedModel[] = [
  {
    source: "the Gelato team",
    name: /gelato-30b/i,
    step: 84,
    figures: { "screenspot-pro": 63.88, "osworld-g": 67.2, "osworld-g with refusal": 69.15, "osworld-g-refined": 73.4 },
  },
  {
    source: "the Gelato team",
    name: /gelato-ui-?tars|ui-?tars-7b-gelato/i,
    step: 255,
    figures: { "osworld-g": 59.04, "osworld-g-refined": 68.09 },
  },
  {
    source: "GTA1's own report",
    name: /gta1-7b/i,
    figures: { "screenspot-pro": 50.1, "osworld-g": 55.1, "osworld-g-refined": 67.7 },
  },
];

/** The published accuracy, as a share, of the model that `names` mention. */
export function publishedFigure(
  names: string,
  step: number | null,
  benchmark: string,
  withRefusal: boolean,
): { source: string; accuracy: number } | undefined {
  const model = PUBLISHED.find((known) => known.name.test(names) && (step === null || step === known.step));
  const figures: Record<string, number | undefined> = model?.figures ?? {};
  const figure = (withRefusal ? figures[`${benchmark} with refusal`] : undefined) ?? figures[benchmark];
  return model && figure ? { source: model.source, accuracy: figure / 100 } : undefined;
}
