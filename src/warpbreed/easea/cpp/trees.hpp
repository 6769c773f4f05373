// GP on the host: trees as a program sees them, and as the rows that Python breeds.
// OPCODE_SIZE, opArity, opCodeName, wb_BRANCHES and wb_CONSTANT come before this file.

inline float **inputs, *outputs;

struct GPNode {
  int opCode = 0;
  float erc_value = 0;
  GPNode* children[2] = {};

  GPNode() = default;
  GPNode(const GPNode& other) : opCode(other.opCode), erc_value(other.erc_value) {
    wb_::wb_copy(children, other.children);
  }
  GPNode& operator=(GPNode other) {
    opCode = other.opCode, erc_value = other.erc_value;
    std::swap(children, other.children);
    return *this;
  }
  ~GPNode() { wb_::wb_release(children); }
  template <class V> void wb_visit(V visit) {
    visit("opCode", opCode), visit("erc_value", erc_value), visit("children", children);
  }
};

namespace wb_ {

inline int case_count;
template <int TEAM> double team_sum(double total) { return total; }

inline int arity(const GPNode* node) {
  if (!node || node->opCode < 0 || node->opCode >= OPCODE_SIZE)
    fail("A tree lacks a node, or has an unknown opcode. Start each with ramped_hh().");
  return opArity[node->opCode];
}

inline void list_steps(const GPNode* node, std::vector<Step>& steps, int depth = 1) {
  if (depth >= TREE_DEPTH_LIMIT) fail("A tree is more than 63 levels deep. Keep them shallower.");
  for (int k = 0; k < arity(node); k++) list_steps(node->children[k], steps, depth + 1);
  steps.push_back({node->opCode, node->erc_value});
}

// spaces/trees/nodes.py describes the bits.
inline int write_row(const GPNode* node, int* row, int capacity) {
  if (capacity < 1) fail("A tree has outgrown `max tree depth` or 511 nodes. Keep them smaller.");
  int length = 1;
  for (int k = 0; k < arity(node); k++)
    length += write_row(node->children[k], row + length, capacity - length);
  float constant = std::isfinite(node->erc_value) ? node->erc_value : 0;
  if (length > 1) *row = 511u << 23 | node->opCode << 16 | arity(node) << 14 | length;
  else if (node->opCode == wb_CONSTANT) memcpy(row, &constant, sizeof constant);
  else *row = 255 << 23 | (node->opCode - wb_BRANCHES);
  return length;
}

inline GPNode* read_row(const int*& row) {
  int bits = *row++;
  GPNode* node = new GPNode;
  if (bits >> 23 == -1) node->opCode = bits >> 16 & 127;
  else if (bits >> 23 == 255) node->opCode = wb_BRANCHES + (bits & 0x7FFFFF);
  else {
    node->opCode = wb_CONSTANT;
    memcpy(&node->erc_value, &bits, sizeof bits);
    node->erc_value = std::fmod(std::fabs(node->erc_value), 1.f);  // a mutation may have left [0,1)
  }
  for (int k = 0; k < arity(node); k++) node->children[k] = read_row(row);
  return node;
}

inline GPNode* bred_tree() {
  auto* row = reinterpret_cast<const int*>(thread_state.prepared);
  if (!row) fail("Only the initialiser, crossover and mutator breed trees. Move the call.");
  return read_row(row);
}

// The table is for a GPU: each case's inputs, then all outputs.
inline void count_cases(int count, int width, std::vector<float>* table) {
  if (!inputs || !outputs || count < 1)
    fail("There are no fitness cases. Fill `inputs` and `outputs` in the Before section.");
  case_count = count;
  if (!table) return;
  for (int k = 0; k < count; k++) table->insert(table->end(), inputs[k], inputs[k] + width);
  table->insert(table->end(), outputs, outputs + count);
  memcpy(&table->emplace_back(), &count, sizeof count);
}

}  // namespace wb_

#include "cases.hpp"

namespace wb_ {

struct Tape {
  std::vector<Step> steps;
  explicit Tape(const GPNode* root) { list_steps(root, steps); }
  Cases<64, 1> wb_cases() const {
    return {steps.data(), steps.data() + steps.size(), 0, may_interleave_cases};
  }
};

}  // namespace wb_

inline GPNode* ramped_hh() { return wb_::bred_tree(); }
template <class T> int simple_mutator(T* self) {
  delete std::exchange(self->wb_tree(), wb_::bred_tree());
  return 1;
}
template <class T> void simpleCrossOver(const T&, const T&, T& child) { simple_mutator(&child); }

inline std::string toString(const GPNode* node) {
  int arity = wb_::arity(node);
  std::string label = opCodeName[node->opCode];
  if (node->opCode == wb_CONSTANT) {
    char digits[32];
    snprintf(digits, sizeof digits, "%.9g", node->erc_value);
    return digits;
  }
  if (arity == 0) return label;
  std::string first = toString(node->children[0]);
  if (arity == 1) return label + "(" + first + ")";
  if (isalpha(label[0])) return label + "(" + first + "," + toString(node->children[1]) + ")";
  return "(" + first + label + toString(node->children[1]) + ")";
}

inline int depthOfTree(const GPNode* node) {
  int deepest = 0;
  for (int k = 0; k < wb_::arity(node); k++) deepest = max(deepest, depthOfTree(node->children[k]));
  return deepest + 1;
}

inline int enumTreeNodes(const GPNode* node) {
  int count = 1;
  for (int k = 0; k < wb_::arity(node); k++) count += enumTreeNodes(node->children[k]);
  return count;
}
