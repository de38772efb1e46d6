# For `node-gyp rebuild`. CMakeLists.txt is the one build definition; this only calls it.
{
  "targets": [{
    "target_name": "gelato_eval",
    "type": "none",
    "actions": [{
      "action_name": "cmake",
      "inputs": ["CMakeLists.txt"],
      "outputs": ["<(PRODUCT_DIR)/gelato_engine.node"],
      "action": ["node", "scripts/install.js", "<(PRODUCT_DIR)"]
    }]
  }]
}
