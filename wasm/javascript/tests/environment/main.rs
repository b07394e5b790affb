//! The loader, the parts of Node and the file view.

mod confinement;
mod copy;
mod like_node;
mod loader;
mod tree;
