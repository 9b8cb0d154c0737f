// Drawing points with WebGL, seen from an orbit round a target.

const VERTEX = `
  attribute vec3 position, colour;
  uniform vec3 target;
  uniform vec2 lens, heights;
  uniform float azimuth, elevation, range, cut, hasColours, size;
  varying vec3 shade;
  void main() {
    vec3 back = vec3(cos(elevation) * vec2(cos(azimuth), sin(azimuth)), sin(elevation));
    vec3 right = vec3(-sin(azimuth), cos(azimuth), 0.), p = position - target;
    float depth = range - dot(p, back), up = clamp((position.z - heights.x) / (heights.y - heights.x), 0., 1.);
    gl_Position = vec4(lens * vec2(dot(p, right), dot(p, cross(back, right))), depth - range / 25., depth);
    if (position.z > cut) gl_Position = vec4(2., 2., 2., 1.);
    gl_PointSize = clamp(size / depth, 1.5, 8.);
    vec3 low = mix(vec3(.2, .3, .62), vec3(.1, .75, .68), min(2. * up, 1.));
    vec3 byHeight = mix(low, vec3(1., .88, .35), max(2. * up - 1., 0.));
    bool isUnseen = distance(colour, vec3(128. / 255.)) < .001; // see records/colour.py; flat grey would show no shape
    shade = mix(byHeight, isUnseen ? vec3(.18 + .45 * up) : colour, hasColours);
  }`;
const FRAGMENT = "precision mediump float; varying vec3 shade; void main() { gl_FragColor = vec4(shade, 1.); }";

/** Null where the browser has no WebGL. */
export function pointRenderer(canvas) {
  const gl = canvas.getContext("webgl", { antialias: false });
  if (!gl) return null;
  const program = gl.createProgram();
  for (const [type, source] of [[gl.VERTEX_SHADER, VERTEX], [gl.FRAGMENT_SHADER, FRAGMENT]]) {
    const shader = gl.createShader(type);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  gl.useProgram(program);
  gl.enable(gl.DEPTH_TEST);
  const buffers = { position: gl.createBuffer(), colour: gl.createBuffer() };
  let count = 0;

  function fill(name, data, type) {
    const attribute = gl.getAttribLocation(program, name);
    gl.bindBuffer(gl.ARRAY_BUFFER, buffers[name]);
    gl.bufferData(gl.ARRAY_BUFFER, data, gl.STATIC_DRAW);
    gl.enableVertexAttribArray(attribute);
    gl.vertexAttribPointer(attribute, 3, type, type !== gl.FLOAT, 0, 0);
  }

  return {
    load(cloud) {
      count = cloud.count;
      fill("position", Float32Array.from(cloud.points), gl.FLOAT);
      fill("colour", cloud.coloured ? cloud.body : new Uint8Array(3 * count), gl.UNSIGNED_BYTE);
    },
    draw(uniforms) {
      for (const [name, value] of Object.entries(uniforms)) {
        const numbers = [value].flat();
        gl[`uniform${numbers.length}fv`](gl.getUniformLocation(program, name), numbers);
      }
      gl.viewport(0, 0, canvas.width, canvas.height);
      gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
      gl.drawArrays(gl.POINTS, 0, count);
    },
  };
}
