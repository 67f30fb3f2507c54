//! Graphs whose nodes are kernels, each after the one before.

use super::handles::{Function, Graph, Node};
use crate::Fault;
use crate::execute::Shape;
use crate::fault::fail;

/// A launch that has yet to be given a stream.
#[derive(Clone)]
pub struct KernelLaunch {
    pub(super) function: Function,
    pub(super) shape: Shape,
    pub(super) parameters: Vec<u8>,
}

/// An executable graph is a copy of its template, and is known by the template's nodes.
#[derive(Default)]
pub struct Graphs {
    /// `None` once it is destroyed.
    all: Vec<Option<Chain>>,
    /// Each one's template, and its place in that.
    nodes: Vec<(Graph, usize)>,
}

#[derive(Clone, Default)]
struct Chain {
    template: Option<Graph>,
    launches: Vec<KernelLaunch>,
}

impl Graphs {
    fn add(&mut self, chain: Chain) -> Graph {
        self.all.push(Some(chain));
        Graph::new(self.all.len() - 1)
    }

    fn chain(&mut self, graph: Graph, is_executable: bool) -> Result<&mut Chain, Fault> {
        let index = graph.index(self.all.len())?;
        match &mut self.all[index] {
            Some(chain) if chain.template.is_some() == is_executable => Ok(chain),
            _ => fail!(
                Misuse,
                "{graph:?} is destroyed, or is the other kind of graph"
            ),
        }
    }

    /// `cuGraphCreate`
    pub fn create(&mut self) -> Graph {
        self.add(Chain::default())
    }

    /// `cuGraphAddKernelNode`
    pub fn append(
        &mut self,
        graph: Graph,
        after: &[Node],
        launch: KernelLaunch,
    ) -> Result<Node, Fault> {
        let last = self.nodes.iter().rposition(|(owner, _)| *owner == graph);
        if after != last.map(Node::new).as_slice() {
            fail!(Unknown, "a graph that is no chain");
        }
        let launches = &mut self.chain(graph, false)?.launches;
        let place = launches.len();
        launches.push(launch);
        self.nodes.push((graph, place));
        Ok(Node::new(self.nodes.len() - 1))
    }

    /// `cuGraphInstantiate`
    pub fn instantiate(&mut self, graph: Graph) -> Result<Graph, Fault> {
        let launches = self.chain(graph, false)?.launches.clone();
        Ok(self.add(Chain {
            template: Some(graph),
            launches,
        }))
    }

    /// `cuGraphExecKernelNodeSetParams`
    pub fn set(
        &mut self,
        executable: Graph,
        node: Node,
        launch: KernelLaunch,
    ) -> Result<(), Fault> {
        let (template, place) = self.nodes[node.index(self.nodes.len())?];
        self.chain(template, false)?;
        let chain = self.chain(executable, true)?;
        if chain.template != Some(template) || chain.launches[place].function != launch.function {
            fail!(
                Misuse,
                "{node:?} is not this graph's, or has another kernel"
            );
        }
        chain.launches[place] = launch;
        Ok(())
    }

    /// What `cuGraphLaunch` queues.
    pub fn launches(&mut self, executable: Graph) -> Result<Vec<KernelLaunch>, Fault> {
        Ok(self.chain(executable, true)?.launches.clone())
    }

    /// `cuGraphDestroy` and `cuGraphExecDestroy`
    pub fn destroy(&mut self, graph: Graph, is_executable: bool) -> Result<(), Fault> {
        self.chain(graph, is_executable)?;
        let index = graph.index(self.all.len())?;
        self.all[index] = None;
        Ok(())
    }
}
