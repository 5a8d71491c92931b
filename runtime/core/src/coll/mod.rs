//! Collectives.

mod point_to_point;

pub use point_to_point::PointToPoint;
