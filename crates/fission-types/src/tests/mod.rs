mod conformance;
mod vocabulary;
mod wire;
