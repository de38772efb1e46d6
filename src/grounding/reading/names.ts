// What the names of keys, tags and functions mean. The other files of this folder know only syntax.

export const POINT = /point|coord|position|location|cent(?:er|re)|^(?:pos|loc|xy)$/;
export const BOX = /box(?!ed)|rect$|rectangle|bounds|^det$/;
/** Gemini's, which is in thousandths. */
export const BOX_WITH_Y_FIRST = "box_2d";
/** Its numbers are no place to click: a look at part of the screen, or a measure. */
export const NO_TARGET = /zoom|crop|size|resolution|dimension|shape|range|offset|delta|colou?r|^rgba?$/;

/** Marks what it holds as the model's answer. */
export const ANSWER = /answer|^(?:actions?|boxed|tool_call|function_call)$/;
/** A key whose value says what an action does. */
export const VERB = /^(?:action|action_?type|action_name|type|name|function|tool|tool_name)$/;
export const CLICK = /click|^(?:tap|double_?tap|long_?press|touch)$/;
/** An action that ends the task, and the status with which it gives up. */
export const STOP = /^(?:terminate|stop|finish(?:ed)?|status)$/;
export const FAILURE = /\b(?:fail(?:ure|ed)?|infeasible|impossible)\b/i;

/** The names of a point's or a box's numbers, when each has its own. */
export const AXES = [
  ["x1", "y1", "x2", "y2"],
  ["x0", "y0", "x1", "y1"],
  ["xmin", "ymin", "xmax", "ymax"],
  ["left", "top", "right", "bottom"],
  ["x", "y"],
  ["x1", "y1"],
];
