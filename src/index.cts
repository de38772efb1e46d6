// The entry for `require`. It loads the same module as `import` does, so there is one GelatoError.
import library = require("./index.js");

export = library;
