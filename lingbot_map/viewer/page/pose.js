// Rigid transforms as rows of a matrix, and as a mount's six numbers: metres, and degrees about the fixed axes.

export const DEGREE = Math.PI / 180;

export function matrixOf({ x, y, z, roll, pitch, yaw }) {
  const [[cr, sr], [cp, sp], [cy, sy]] = [roll, pitch, yaw].map((a) => [Math.cos(a * DEGREE), Math.sin(a * DEGREE)]);
  return [
    [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr, x],
    [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr, y],
    [-sp, cp * sr, cp * cr, z],
  ];
}

export function mountOf([X, Y, Z]) {
  const level = Math.hypot(X[0], Y[0]), isUpright = level < 1e-5; // then roll and yaw are the same turn
  return {
    x: X[3],
    y: Y[3],
    z: Z[3],
    roll: isUpright ? 0 : Math.atan2(Z[1], Z[2]) / DEGREE,
    pitch: Math.atan2(-Z[0], level) / DEGREE,
    yaw: (isUpright ? Math.atan2(-X[1], Y[1]) : Math.atan2(Y[0], X[0])) / DEGREE,
  };
}

export function transform([X, Y, Z], [x, y, z]) {
  return [X, Y, Z].map((row) => row[0] * x + row[1] * y + row[2] * z + row[3]);
}
