inline real area(const Box& box) { return box.side[0] * box.side[1]; }
