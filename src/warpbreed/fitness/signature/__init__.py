"""Digests of a fitness function, so that a checkpoint or a log is reused only with the same one.

Start at `function_signature`. `object_graph` finds all code and data that the function can reach,
without calling it, and `fingerprint` digests that graph. `unsigned_files` checks the files of the
first release.

The digests are saved, so all that enters them is file format. That excludes the names in this
package and all module paths. It includes the class and attribute names of any library's object that
the function holds. One of ours keeps its private names out with a method `_signature_data`.
"""
