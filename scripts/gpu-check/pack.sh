#!/usr/bin/env bash
# Packs gpu-check with Node and the npm packages, for a node that has only PyTorch and a C++ compiler.
#
#   npm run gpu-check:pack -- [ARCHIVE]
#   tar xf gelato-gpu-check.tar.xz && gelato-gpu-check/run [REPORT_FILE]     # on that node
#
# CMake and Ninja come along from pip. The Node that runs this must be a self-contained build, as nodejs.org's is.
set -euo pipefail
archive=$(cd "${INIT_CWD:-.}" && realpath "${1:-gelato-gpu-check.tar.xz}")
cd "$(dirname "$0")/../.."
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
pack=$staging/gelato-gpu-check
mkdir -p "$pack/bin" "$pack/share"

node=$(node -p process.execPath)
if ldd "$node" | grep -qE 'libnode|libuv'; then
  echo "$node needs shared libraries that the other machine may lack. Run this with a Node from nodejs.org." >&2
  exit 1
fi
strip -o "$pack/bin/node" "$node"

python3 -m pip install --quiet --only-binary :all: --target "$staging/tools" cmake==3.31.6 ninja
strip -o "$pack/bin/cmake" "$staging/tools/cmake/data/bin/cmake"
cp "$staging/tools/bin/ninja" "$pack/bin/"
cp -r "$staging"/tools/cmake/data/share/cmake-* "$pack/share/"
rm -r "$pack"/share/cmake-*/Help

cp -r package.json package-lock.json CMakeLists.txt dist native scripts toy "$pack/"
(cd "$pack" && npm ci --omit=dev --ignore-scripts --silent && rm -rf node_modules/@img/*{musl,wasm}*)
find "$pack/node_modules" "$pack/dist" -type f \( -name '*.map' -o -name '*.ts' -o -name '*.[cm]ts' \) -delete

cat >"$pack/run" <<'RUN'
#!/bin/sh
here=$(cd "$(dirname "$0")" && pwd)
PATH=$here/bin:$PATH exec node "$here/scripts/gpu-check/main.js" "$@"
RUN
chmod +x "$pack/run"

# Most of it is machine code, which the first filter makes more alike.
tar -C "$staging" --sort=name -c gelato-gpu-check | xz -T0 --x86 --lzma2=preset=6 >"$archive"
bytes=$(stat -c %s "$archive")
echo "$archive: $((bytes >> 20)) MiB"
if ((bytes >= 45 << 20)); then
  echo "That is not under 45 MiB." >&2
  exit 1
fi
