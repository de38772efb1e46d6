/** The beta distribution. It is here because the report's page runs it too, and takes no package. */

/** Stirling's series is exact to rounding from 15 on. */
function logGamma(x: number): number {
  if (x < 15) return logGamma(x + 1) - Math.log(x);
  const series = [1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12].reduce((rest, factor) => factor + rest / x ** 2);
  return (x - 0.5) * Math.log(x) - x + Math.log(2 * Math.PI) / 2 + series / x;
}

/** The regularised incomplete beta function, by its continued fraction in Lentz's way. */
export function betaCdf(x: number, a: number, b: number): number {
  if (x <= 0) return 0;
  if (x >= 1) return 1;
  // The fraction converges quickly only below the mean.
  return x > (a + 1) / (a + b + 2) ? 1 - lowerTail(1 - x, b, a) : lowerTail(x, a, b);
}

function lowerTail(x: number, a: number, b: number): number {
  let [fraction, upper, lower, change] = [1, 1, 0, 0];
  for (let step = 1; Math.abs(change - 1) > 1e-14; step += 1) {
    const m = Math.floor(step / 2);
    const term = (x * (step % 2 === 1 ? -(a + m) * (a + b + m) : m * (b - m))) / ((a + step - 1) * (a + step));
    upper = 1 + term / upper || Number.EPSILON;
    lower = 1 / (1 + term * lower || Number.EPSILON);
    change = upper * lower;
    fraction *= change;
  }
  const logBeta = logGamma(a) + logGamma(b) - logGamma(a + b);
  return Math.exp(a * Math.log(x) + b * Math.log1p(-x) - logBeta) / (a * fraction);
}
