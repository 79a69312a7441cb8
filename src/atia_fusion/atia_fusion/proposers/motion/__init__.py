"""Boxes from what moves before a fixed camera, with no model."""

from atia_fusion.proposers.motion.proposer import MotionProposer

__all__ = ["MotionProposer"]
