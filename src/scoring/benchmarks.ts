import { basename, dirname } from "node:path";
import { listCorners, type Target } from "../geometry/shapes.js";
import { sha256 } from "../support/disk/files.js";
import type { BenchmarkFamily } from "./labels.js";

export interface KnownBenchmark {
  name: string;
  title: string;
  family: BenchmarkFamily;
  total: number;
  /** These hash its images' names and instructions, with and without the samples whose target is absent. */
  digests: string[];
  /** This also hashes all the targets. */
  wholeDigest: string;
}

export const KNOWN_BENCHMARKS: readonly KnownBenchmark[] = [
  {
    name: "screenspot-pro",
    title: "ScreenSpot-Pro",
    family: "screenspot-pro",
    total: 1581,
    digests: ["311b70aa06dad283"],
    wholeDigest: "14cf7a2045c4ad94",
  },
  {
    name: "osworld-g",
    title: "OSWorld-G",
    family: "osworld-g",
    total: 564,
    digests: ["9852fa33e4265bf0", "79474f74d55fdb99"],
    wholeDigest: "52099b4c65a0577e",
  },
  {
    name: "osworld-g-refined",
    title: "OSWorld-G (Refined)",
    family: "osworld-g",
    total: 564,
    digests: ["8d3479cf24755a4d", "09636781f349ba97"],
    wholeDigest: "e917fec9db02d229",
  },
  {
    name: "screenspot-pro-cn",
    title: "ScreenSpot-Pro (Chinese)",
    family: "screenspot-pro",
    total: 1581,
    digests: ["aec26dd1d118eae5"],
    wholeDigest: "9e7d60fe3128f71f",
  },
  {
    name: "ui-vision-basic",
    title: "UI-Vision (Basic)",
    family: "ui-vision",
    total: 1772,
    digests: ["d55a539cb1cb830e"],
    wholeDigest: "24c985783cea552a",
  },
];

const SCREENSPOT_PRO_GROUPS: Record<string, string[]> = {
  CAD: ["autocad", "inventor", "solidworks", "vivado"],
  Dev: ["android_studio", "pycharm", "quartus", "vmware", "vscode"],
  Creative: ["blender", "davinci", "fruitloops", "illustrator", "photoshop", "premiere", "unreal_engine"],
  Scientific: ["eviews", "matlab", "origin", "stata"],
  Office: ["excel", "powerpoint", "word"],
  OS: ["linux_common", "macos_common", "windows_common"],
};
const SCREENSPOT_PRO_FOLDERS: Record<string, string> = { common: "OS", ppt: "Office" };
/** The folders of its images that are not named after their applications. */
const SCREENSPOT_PRO_APPLICATIONS = new Map([
  ["ppt_windows", "powerpoint"],
  ["common_windows", "windows_common"],
  ["common_mac", "macos_common"],
  ["common_linux", "linux_common"],
]);

interface Named {
  id: string;
  imagePath: string;
}

const NAMINGS: [BenchmarkFamily, (sample: Named) => unknown][] = [
  ["screenspot-pro", screenSpotProApplication],
  // Ten random letters and digits, which a word or a number is not.
  ["osworld-g", ({ imagePath }) => /^(?=.*[a-z].*\.)(?=.+[A-Z])[A-Za-z0-9]{10}\.png$/.test(basename(imagePath))],
  ["ui-vision", ({ imagePath }) => /element_grounding\/[0-9a-f]{32}\.png$/.test(imagePath)],
  [
    "screenspot",
    ({ imagePath }) => /^(pc|mobile|web)_[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\.png$/.test(basename(imagePath)),
  ],
  ["mmbench-gui", ({ imagePath }) => /^([0-9a-f]{8}_){2}[0-9a-f]{64}\.png$/.test(basename(imagePath))],
  ["ui-i2e-bench", ({ imagePath }) => /(^|\/)screenshot\/folder_\d\/[^/]+\.png$/.test(imagePath)],
];

export interface Asked {
  img_filename: string;
  instruction: string;
}

/** Tells a sample from all others where ids are lacking, as in the Python script's logs. */
export function questionKey({ img_filename, instruction }: Asked): string {
  return JSON.stringify([img_filename, instruction]);
}

function hashKeys(keys: string[]): string {
  return sha256(keys.sort().join()).slice(0, 16);
}

/** The published benchmark whose questions these are, all of them and in any order, wherever its images lie. */
export function recognise(samples: readonly Asked[]): KnownBenchmark | undefined {
  if (!KNOWN_BENCHMARKS.some(({ total }) => samples.length <= total)) return undefined;
  // The published paths have one part or two.
  const candidates = [1, 2].map((parts) =>
    hashKeys(
      samples.map(({ img_filename, instruction }) =>
        questionKey({ img_filename: img_filename.split("/").slice(-parts).join("/"), instruction }),
      ),
    ),
  );
  return KNOWN_BENCHMARKS.find(({ digests }) => digests.some((digest) => candidates.includes(digest)));
}

/** Tells whether these are a published benchmark's samples, with every target to a hundredth of a pixel. */
export function isOfficialSet(samples: readonly { imagePath: string; instruction: string; target: Target }[]): boolean {
  if (!KNOWN_BENCHMARKS.some(({ total }) => samples.length === total)) return false;
  const keys = samples.map(({ imagePath, instruction, target }) => {
    // The offset keeps a value that ends in 5 from rounding either way by its last bit.
    const corners = listCorners(target).map((corner) => corner.map((value) => Math.floor(value * 100 + 0.4871)));
    return JSON.stringify([basename(imagePath), instruction, corners]);
  });
  const digest = hashKeys(keys);
  return KNOWN_BENCHMARKS.some(({ wholeDigest }) => wholeDigest === digest);
}

export function hasDigests(family: BenchmarkFamily): boolean {
  return KNOWN_BENCHMARKS.some((known) => known.family === family);
}

/** Tells a published benchmark's samples in another format, by how most of them or their images are named. */
export function familyByNames(samples: readonly Named[]): BenchmarkFamily | undefined {
  const some = samples.slice(0, 2000);
  return NAMINGS.find(([, matches]) => 2 * some.filter(matches).length > some.length)?.[0];
}

/** The application of ScreenSpot-Pro that a sample's id, or its image's folder, is named after. */
export function screenSpotProApplication({ id, imagePath }: Named): string | undefined {
  const folder = basename(dirname(imagePath));
  const names = [
    /^(\w+)_(?:windows|macos|mac|linux)_\d+$/.exec(id)?.[1],
    SCREENSPOT_PRO_APPLICATIONS.get(folder) ?? /^(\w+)_(?:windows|macos|mac|linux)$/.exec(folder)?.[1],
  ];
  return names.find((name) => name && screenSpotProGroup(name));
}

/** ScreenSpot-Pro's group for an application, or for an annotation file or image that is named after one. */
export function screenSpotProGroup(name: string): string | undefined {
  const application = name.replace(/_(windows|macos|mac|linux)(\.json|\/.*)$/, "");
  const group = Object.keys(SCREENSPOT_PRO_GROUPS).find((key) => SCREENSPOT_PRO_GROUPS[key]?.includes(application));
  return (
    group ?? (Object.hasOwn(SCREENSPOT_PRO_FOLDERS, application) ? SCREENSPOT_PRO_FOLDERS[application] : undefined)
  );
}
