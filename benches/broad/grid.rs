//! Grid types such as a user writes, and the workloads' seeded inputs.

use crate::data::{uniform, vector};
use hetacc::Array;
use num_traits::Float;
use std::ops::{Index, IndexMut};

/// An array on the current device.
pub(crate) fn array<T: Copy + Send>(
    len: usize,
    element: impl Fn(usize) -> T + Sync + Send,
) -> Array<T> {
    let array = Array::from(vector(len, element));
    array.upload();
    array
}

/// The same, of numbers in `-1.0..1.0`.
pub(crate) fn random<T: Float + Send>(len: usize, seed: u64) -> Array<T> {
    array(len, |i| uniform(seed, i))
}

/// Two dimensions, stored row by row.
#[derive(Clone)]
pub(crate) struct Grid<T: Copy> {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) cells: Array<T>,
}

impl<T: Copy + Send + Sync + 'static> Grid<T> {
    pub(crate) fn filled(rows: usize, columns: usize, value: T) -> Self {
        let cells = Array::from_elem(rows * columns, value);
        Grid {
            rows,
            columns,
            cells,
        }
    }

    /// `cell` gets each cell's place in memory.
    pub(crate) fn new(
        rows: usize,
        columns: usize,
        cell: impl Fn(usize) -> T + Sync + Send,
    ) -> Self {
        let cells = array(rows * columns, cell);
        Grid {
            rows,
            columns,
            cells,
        }
    }

    pub(crate) fn random(rows: usize, columns: usize, seed: u64) -> Self
    where
        T: Float,
    {
        Grid::new(rows, columns, |at| uniform(seed, at))
    }
}

impl<T: Copy> Index<(usize, usize)> for Grid<T> {
    type Output = T;

    fn index(&self, (row, column): (usize, usize)) -> &T {
        &self.cells[row * self.columns + column]
    }
}

impl<T: Copy> IndexMut<(usize, usize)> for Grid<T> {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut T {
        &mut self.cells[row * self.columns + column]
    }
}

/// Three dimensions: layers of grids.
pub(crate) struct Stack<T: Copy> {
    pub(crate) layers: usize,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) cells: Array<T>,
}

impl<T: Copy> Index<(usize, usize, usize)> for Stack<T> {
    type Output = T;

    fn index(&self, (layer, row, column): (usize, usize, usize)) -> &T {
        &self.cells[(layer * self.rows + row) * self.columns + column]
    }
}

impl<T: Copy> IndexMut<(usize, usize, usize)> for Stack<T> {
    fn index_mut(&mut self, (layer, row, column): (usize, usize, usize)) -> &mut T {
        &mut self.cells[(layer * self.rows + row) * self.columns + column]
    }
}

/// A container whose elements are in one array.
pub(crate) trait Cells {
    type Cell: Copy;

    fn cells(&mut self) -> &mut Array<Self::Cell>;
}

impl<T: Copy> Cells for Array<T> {
    type Cell = T;

    fn cells(&mut self) -> &mut Array<T> {
        self
    }
}

impl<T: Copy> Cells for Grid<T> {
    type Cell = T;

    fn cells(&mut self) -> &mut Array<T> {
        &mut self.cells
    }
}

impl<T: Copy> Cells for Stack<T> {
    type Cell = T;

    fn cells(&mut self) -> &mut Array<T> {
        &mut self.cells
    }
}
