// The shader that draws a star: its kind as a shape, its status as a filling, its layer as a ring or a glow.

export const FILLINGS = { active: 0, replaced: 1, archived: 2, candidate: 3 };
export const RING = { none: 0, core: 1, stale: 2, chosen: 3 };

const GLSL = `
vec4 layer_glyph(vec4 ink, float points, float notch, float turn, float reach, float filling, float ring, float glow) {
  vec2 at = context.uv;
  float away = length(at);
  float soft = max(context.aaWidth * 0.6, 0.004);
  float thin = max(0.045, context.aaWidth * 0.8);

  // Fold the plane onto half a point, and measure to the edge from its tip to its notch.
  float slice = 3.14159265 / points;
  float angle = atan(at.x, at.y + 1e-6);
  float folded = abs(mod(angle + slice * (1.0 + turn), 2.0 * slice) - slice);
  vec2 tip = vec2(0.62 * reach, 0.0);
  vec2 edge = normalize(tip.x * notch * vec2(cos(slice), sin(slice)) - tip);
  float outside = dot(away * vec2(cos(folded), sin(folded)) - tip, vec2(edge.y, -edge.x));

  float shape = filling < 0.5 ? outside : abs(outside) - thin;
  if (filling > 2.5) shape = min(shape, away - 0.1);
  else if (filling > 1.5) shape = min(shape, max(abs(at.x - at.y) * 0.707 - thin, away - 0.8));
  float cover = 1.0 - smoothstep(-soft, soft, shape);
  vec3 colour = ink.rgb;
  if (ring > 0.5) {
    float line = 1.0 - smoothstep(-soft, soft, abs(away - 0.82) - thin * (ring > 2.5 ? 0.9 : 0.45));
    if (ring > 1.5 && ring < 2.5) {
      line = (1.0 - smoothstep(-soft, soft, abs(away - 0.82) - thin)) * step(0.0, sin(angle * 8.0));
      colour = mix(colour, vec3(0.95, 0.3, 0.38), line);
    }
    cover = max(cover, line * 0.85);
  }
  float fade = max(1.0 - away, 0.0);
  return vec4(colour, max(cover, glow * fade * fade));
}`;

export function starPrimitives() {
  const { FLOAT, UNSIGNED_BYTE } = WebGL2RenderingContext;
  const numbers = ["points", "notch", "turn", "reach", "filling", "ring", "glow"];
  return {
    variables: Object.fromEntries(numbers.map((name) => [name, { type: "number", default: 0 }])),
    layers: [
      {
        name: "glyph",
        glsl: GLSL,
        uniforms: [],
        attributes: [
          { name: "ink", size: 4, type: UNSIGNED_BYTE, normalized: true, source: "color" },
          ...numbers.map((name) => ({ name, size: 1, type: FLOAT, source: name })),
        ],
      },
    ],
  };
}

export function linkPrimitives() {
  const drawing = Sigma.rendering;
  const inPixels = (attribute) => ({ attribute, mode: "pixels" });
  return {
    paths: [drawing.pathLine(), drawing.pathCurved()],
    extremities: [
      drawing.extremityArrow({ lengthRatio: 5, widthRatio: 4.5 }),
      drawing.extremityCircle({ lengthRatio: 4, widthRatio: 4 }),
      drawing.extremityBar({ lengthRatio: 1.4, widthRatio: 7 }),
      drawing.extremityDiamond({ lengthRatio: 5, widthRatio: 4 }),
    ],
    variables: { dash: { type: "number", default: 1 }, gap: { type: "number", default: 1 } },
    layers: [drawing.layerDashed({ dashSize: inPixels("dash"), gapSize: inPixels("gap"), solidExtremities: true })],
  };
}
