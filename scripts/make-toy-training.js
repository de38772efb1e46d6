// Writes toy/training/train.jsonl, the rows that docs/guides/curating.md curates. They are the toy benchmark's, from three
// made-up sources. Every third row that was "scraped" has the box of another button.
import { readFileSync, writeFileSync } from "node:fs";

const SOURCES = ["desktop", "mobile", "scraped"];

/** @type {{ id: string, image_path: string, instruction: string, box_type: string, bbox_xyxy: number[] }[]} */
const toy = JSON.parse(readFileSync("toy/benchmark/toy-eval.json", "utf8"));
const present = toy.filter(({ box_type }) => box_type !== "refusal");

let scraped = 0;
const lines = present.map(({ id, image_path, instruction, bbox_xyxy }) => {
  const data_source = SOURCES[Number(id.split("-")[1]) % SOURCES.length];
  const other = present.find((row) => row.image_path === image_path && `${row.bbox_xyxy}` !== `${bbox_xyxy}`);
  const isMislabelled = data_source === "scraped" && scraped++ % 3 === 0 && other !== undefined;
  return JSON.stringify({
    id,
    image_path: `../benchmark/images/${image_path}`,
    instruction,
    bbox_xyxy: isMislabelled ? other.bbox_xyxy : bbox_xyxy,
    data_source,
  });
});
writeFileSync("toy/training/train.jsonl", `${lines.join("\n")}\n`);
