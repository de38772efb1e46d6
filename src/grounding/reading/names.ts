// Keys, tags and functions are known by these names. A model with a new word needs only that word here.

export const POINT = /point|coord|position|location|cent(?:er|re)|^(?:pos|loc|xy)$/;
export const BOX = /box(?!ed)|rect$|rectangle|bounds|^det$/;
export const OUTLINE = /quad|poly|corners|vertices/;
/** A pair of numbers under such a name is no place. */
export const MEASURE = /(?:size|resolution|dimensions|shape|offset|delta|colou?r|rgba?)$/;
/** These hold words about an answer, in which any position is an aside. */
export const CAPTION = /^(?:label|alt|ref|description|explanation|summary|conclusion|element_info)$/;
/** A box's or a point's numbers may each have a name. */
export const AXES = [
  ["x1", "y1", "x2", "y2"],
  ["x0", "y0", "x1", "y1"],
  ["xmin", "ymin", "xmax", "ymax"],
  ["left", "top", "right", "bottom"],
  ["x", "y"],
  ["x1", "y1"],
];
/** These may stand beside an axis's name, as in `start_x`. */
export const AXIS_AFFIX = /_|start|from|click|target|point|position|cent(?:er|re)|coord(?:inate)?/g;

/** Marks what it holds as the model's answer. */
export const ANSWER = /answer|^(?:actions?|boxed)$|(?:tool|function)_?calls?$/;
/** The value of such a key says what an action does. So does `name`, beside arguments. */
export const VERB = /^(?:action(?:_?type|_name)?|type|function|tool(?:_name)?)$/;
export const ARGUMENTS = /^(?:arguments|args|input|parameters)$/;

export const CLICK = /click|^(?:tap|double_?tap|long_?press|touch)$/;
/** A model may take a closer look on the way to an answer. */
export const LOOK = /zoom|crop/;
export const TYPE = /^(?:type|write|typewrite|input_text|key|hotkey)$/;
/** Its position is not the target, if an action before it has one. */
export const FOLLOW_UP = /^(?:drag_?to|scroll)$/;
/** Such an action or field ends the task, and `FAILURE` has the words with which it gives up. */
export const STOP = /^(?:terminate|stop|finish(?:ed)?)$|status$/;
export const FAILURE = /^(?:fail(?:ure|ed)?|infeasible|impossible)$/;
/** Such a field, with its value, says that the target is not there. */
export const NOT_FOUND = /\b(?:(?:is|element|target)_?)?(?:found|exists)["']?\s*[:=]\s*["']?false\b/i;
/** Gelato's and ScreenSpot-Pro's prompts ask for these words where the target is absent. */
export const REFUSAL = /refusal|target not existent/;
